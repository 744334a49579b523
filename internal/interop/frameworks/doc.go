// Package frameworks tests agenttrace against the real OpenTelemetry SDK, Genkit, Eino and LangChainGo.
package frameworks
