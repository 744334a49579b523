module github.com/agenttrace/agenttrace

go 1.27

require github.com/google/go-cmp v0.7.0
