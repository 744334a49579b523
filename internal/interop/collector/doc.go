// Package collector checks agenttrace's OTLP against the OpenTelemetry Collector's own decoder.
package collector
