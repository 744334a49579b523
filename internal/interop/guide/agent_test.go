package support

import (
	"testing"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
)

func TestRefund(t *testing.T) {
	ctx, tr := assert.Record(t)
	model := llmtest.Script(t, tr,
		llmtest.Call("refund", Order{ID: "A17"}),
		llmtest.Say("Your money is on its way."),
	)
	client := openai.NewClient(option.WithHTTPClient(model.Client()))

	if _, err := Help(ctx, client, "Order A17 came broken."); err != nil {
		t.Fatal(err)
	}
	assert.Before(t, tr, "tool:check_order", "tool:refund")
}
