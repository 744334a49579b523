// Package providers tests agenttrace.Transport under the providers' own SDKs, against servers on loopback.
package providers
