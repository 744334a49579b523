package price_test

import (
	"fmt"

	"github.com/agenttrace/agenttrace/internal/price"
)

func ExampleTable() {
	var prices price.Table
	prices.Set("m-5", price.Rates{Input: 2, Output: 10})

	used := price.Tokens{Input: 1000, Output: 1000}
	fmt.Println(prices.Cost("openai/m-5-20260115", used, nil))
	fmt.Println(prices.Cost("m-5-pro", used, nil))
	// Output:
	// 0.012 true
	// 0 false
}
