module github.com/agenttrace/agenttrace/internal/interop/guide

go 1.27

replace github.com/agenttrace/agenttrace => ../../..

require (
	github.com/openai/openai-go/v4 v4.15.0
	github.com/agenttrace/agenttrace v0.0.0
)

require (
	github.com/coder/websocket v1.8.15 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/tidwall/gjson v1.20.7 // indirect
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.3.0 // indirect
	github.com/tidwall/sjson v1.2.7 // indirect
)
