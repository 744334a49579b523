module github.com/agenttrace/agenttrace/internal/interop/guide

go 1.26.0

replace github.com/agenttrace/agenttrace => ../../..

require (
	github.com/openai/openai-go/v3 v3.105.0
	github.com/agenttrace/agenttrace v0.0.0
)

require (
	github.com/coder/websocket v1.8.15 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/tidwall/gjson v1.20.1 // indirect
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.2.1 // indirect
	github.com/tidwall/sjson v1.2.5 // indirect
)
