package support

import (
	"context"
	"errors"

	"github.com/agenttrace/agenttrace"
)

// An Order is the argument of both tools.
type Order struct {
	ID string `json:"id"`
}

var checkOrder = agenttrace.Wrap(agenttrace.Tool, "check_order", func(_ context.Context, o Order) (string, error) {
	if o.ID != "A17" {
		return "", errors.New("no such order")
	}
	return "paid", nil
})

var refund = agenttrace.Wrap(agenttrace.Tool, "refund", func(_ context.Context, o Order) (string, error) {
	return "refunded " + o.ID, nil
})

func handleRefund(ctx context.Context, o Order) (string, error) {
	result, err := refund(ctx, o)
	if err == nil {
		_, err = checkOrder(ctx, o)
	}
	return result, err
}
