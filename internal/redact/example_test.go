package redact_test

import (
	"fmt"

	"github.com/agenttrace/agenttrace/internal/redact"
)

func ExampleRedactor() {
	var r redact.Redactor
	r.Learn("FAKEKEY0123456789")

	fmt.Println(r.Text("FAKEKEY0123456789 is not a valid key"))
	fmt.Printf("%s\n", r.JSON([]byte(`{"max_tokens": 5, "password": "swordfish"}`)))
	// Output:
	// [REDACTED] is not a valid key
	// {"max_tokens": 5, "password": "[REDACTED]"}
}
