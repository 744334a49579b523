// Package browser tests the HTML page in headless Chromium, which must be on PATH as "chromium".
//
// To keep a picture of each page, light and dark:
//
//	go test -artifacts -outputdir DIR
package browser
