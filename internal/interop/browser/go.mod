module github.com/agenttrace/agenttrace/internal/interop/browser

go 1.27

require (
	github.com/chromedp/cdproto v0.162.8
	github.com/chromedp/chromedp v0.25.0
	github.com/agenttrace/agenttrace v0.0.0
)

require (
	github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
)

replace github.com/agenttrace/agenttrace => ../../..
