package agenttrace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/agenttrace/agenttrace/internal/price"
)

// Usage counts the tokens of a model call. Input includes CacheRead and
// CacheWrite, and Output includes Reasoning.
type Usage struct{ Input, Output, CacheRead, CacheWrite, Reasoning int }

// A Price is in US dollars per million tokens. A zero cache rate means the
// input rate. The zero Price makes a model free, on purpose.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

func (u Usage) counts() []int {
	return []int{u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Reasoning}
}

func (u Usage) compare(v Usage) int { return slices.Compare(u.counts(), v.counts()) }

func (u *Usage) add(v Usage) {
	*u = Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Reasoning + v.Reasoning}
}

// maxAmount bounds a token count or a cost in dollars, so that no total overflows.
const maxAmount = 1e12

// invalid says what is wrong with u, if anything.
func (u Usage) invalid() string {
	for _, n := range u.counts() {
		if n < 0 || int64(n) > maxAmount {
			return fmt.Sprintf("the token count %d is out of range", n)
		}
	}
	return ""
}

func invalidCost(usd float64) string {
	if usd >= 0 && usd <= maxAmount {
		return ""
	}
	return fmt.Sprintf("the cost %v is out of range", usd)
}

// money is an exact sum of costs, to the picodollar. Unlike a sum of floats,
// it does not depend on the order of its terms.
type money struct{ dollars, picos int64 }

const picosPerDollar = 1e12

func toMoney(usd float64) money {
	whole := int64(usd)
	return money{whole, int64((usd-float64(whole))*picosPerDollar + 0.5)}
}

func (m *money) add(n money) {
	m.dollars += n.dollars
	if m.picos += n.picos; m.picos >= picosPerDollar {
		m.dollars, m.picos = m.dollars+1, m.picos-picosPerDollar
	}
}

func (m money) usd() float64 {
	return (float64(m.dollars)*picosPerDollar + float64(m.picos)) / picosPerDollar
}

// Usage returns the tokens that the run reported, and whether it reported any.
func (r Run) Usage() (Usage, bool) { return r.rec().read().usage, r.rec().has(hasUsage) }

// Cost returns the run's cost in US dollars, and whether it is known: the cost
// that was set or reported, or else the usage of an llm or embedding run at its
// model's price. To add costs up, use [Runs.Totals], which counts none twice.
func (r Run) Cost() (float64, bool) {
	if r.tr == nil {
		return 0, false
	}
	usd, known := r.tr.cost(r.rec())
	if !r.rec().has(hasCost) {
		usd = toMoney(usd).usd() // as totals count it
	}
	return usd, known
}

func (c *config) cost(r *record) (float64, bool) {
	d := r.read()
	switch {
	case r.has(hasCost):
		return d.cost, true
	case r.has(priced), !r.hasTokens(), !r.kind.isModel():
		return 0, false
	}
	usd, ok := c.prices.Cost(r.model(), price.Tokens(d.usage), r.rare().billing)
	if !ok || invalidCost(usd) != "" {
		return 0, false
	}
	return usd, true
}

// owes reports whether a model call may have been charged for. Only one that
// failed before any chunk or good response was not.
func (r *record) owes() bool { return !r.has(failed) || r.replied() }

func (r *record) replied() bool {
	return r.has(answered) || r.read().usage != Usage{} || r.rare().chunks > 0 || !r.read().output.isZero()
}

// hasTokens reports whether r has usage. No call takes no tokens: unless the
// wire said so, zeros are a struct that nobody filled in.
func (r *record) hasTokens() bool {
	return r.has(hasUsage) && (r.has(observed) || r.read().usage != Usage{})
}

// Totals adds up a list of runs. A model call counts once, however many runs
// report it: a run that wraps it or repeats its figures adds nothing.
type Totals struct {
	Runs, Errors int
	LLMCalls     int     // llm runs, less those that only wrap others
	Usage        Usage   // of llm runs alone
	Cost         float64 // of llm runs alone, in US dollars
	OtherCost    float64 // of embeddings, and costs set on other kinds
	// Uncosted counts the llm and embedding runs whose cost is unknown, and so
	// missing from the sums. A call that failed before any reply owes none.
	Uncosted int
}

// Totals adds the runs up. The result does not depend on their order.
func (rs Runs) Totals() Totals {
	t := Totals{Runs: len(rs)}
	var cost, other money
	for _, r := range rs {
		rec := r.rec()
		if rec.has(failed) {
			t.Errors++
		}
		if !rec.kind.isModel() && !rec.has(hasCost) {
			continue
		}
		s := r.share()
		if s.uncosted {
			t.Uncosted++
		}
		if rec.kind != llmCode {
			other.add(s.cost)
			continue
		}
		if !s.wrapper {
			t.LLMCalls++
		}
		t.Usage.add(s.usage)
		cost.add(s.cost)
	}
	t.Cost, t.OtherCost = cost.usd(), other.usd()
	return t
}

// A share is what one run adds to totals.
type share struct {
	usage             Usage
	cost              money
	uncosted, wrapper bool
}

// A bill says how a run's figures relate to those of the runs around it.
type bill uint8

const (
	wrapper      bill = 1 << iota // a model run around other runs of its kind
	repeatsUsage                  // runs below it report its tokens
	repeatsCost                   // runs below it account for its cost
	costBelow                     // some model run that it wraps has a known cost
	owedBelow                     // some model run that it wraps may have been charged for
	covered                       // a wrapper above it accounts for its cost
	mistyped                      // no model run, but with tokens of its own
)

func (r Run) share() share { return r.tr.shareOf(r.rec(), r.bill()) }

func (r Run) uncosted() bool { return r.rec().kind.isModel() && r.share().uncosted }

func (c *config) shareOf(r *record, b bill) (s share) {
	s.wrapper = b&wrapper != 0
	if r.kind.isModel() && b&repeatsUsage == 0 {
		s.usage = r.read().usage
	}
	if b&(repeatsCost|covered) == 0 {
		usd, known := c.cost(r)
		s.cost = toMoney(usd)
		s.uncosted = !known && r.kind.isModel() && r.owes()
	}
	return s
}

func (r Run) bill() bill {
	r.tr.billed.Do(r.tr.settleBills)
	if r.tr.bills == nil {
		return 0
	}
	return r.tr.bills[r.i]
}

// settleBills finds the runs that report another's figures, if any can.
func (tr *Trace) settleBills() {
	nested, reported := tr.nestedModels, tr.onOthers&(hasUsage|hasCost) != 0
	if nested || reported {
		tr.bills = make([]bill, len(tr.runs))
	}
	if nested {
		tr.settleWrappers()
	}
	if reported {
		tr.settleRollUps()
	}
}

// settleWrappers bills nested model runs once: the inner ones, or the outer
// where they have no figures. A tool or retriever between two model runs makes
// them two calls, as when a framework runs a tool within the model's span.
func (tr *Trace) settleWrappers() {
	outer := make([]int32, len(tr.runs)) // the nearest model run above each run
	for k := range tr.runs {
		i := tr.topDown(k)
		switch p := tr.links[i].parent; {
		case p == none || tr.links[p].kind == toolCode || tr.links[p].kind == retrieverCode:
			outer[i] = none
		case tr.links[p].kind.isModel():
			outer[i] = p
		default:
			outer[i] = outer[p]
		}
	}
	wraps := func(i int) bool { return outer[i] != none && tr.links[outer[i]].kind == tr.links[i].kind }

	for k := range slices.Backward(tr.runs) {
		i := tr.topDown(k)
		r, b := tr.runs[i], &tr.bills[i]
		if !r.kind.isModel() {
			continue
		}
		_, known := tr.cost(r)
		// A cost set on a wrapper stands in for a price that the inner run lacks.
		// One that got a reply although every inner run was refused must itself be paid for.
		paysItself := known || *b&owedBelow == 0 && r.replied()
		if *b&costBelow != 0 || *b&wrapper != 0 && !paysItself || *b&repeatsUsage != 0 && (!r.has(hasCost) || r.has(priced)) {
			*b |= repeatsCost
		}
		if wraps(i) {
			above := &tr.bills[outer[i]]
			*above |= wrapper | *b&(repeatsUsage|costBelow|owedBelow)
			if *b&repeatsCost == 0 && r.owes() {
				*above |= owedBelow
			}
			if r.hasTokens() {
				*above |= repeatsUsage
			}
			if known && *b&repeatsCost == 0 {
				*above |= costBelow
			}
		}
	}
	for k := range tr.runs {
		if i := tr.topDown(k); wraps(i) {
			if above := tr.bills[outer[i]]; above&covered != 0 || above&repeatsCost == 0 {
				tr.bills[i] |= covered
			}
		}
	}
}

// settleRollUps judges the figures on runs that are no model calls: they are
// either the sum of what is below, or the run's own.
func (tr *Trace) settleRollUps() {
	type tokens struct{ in, out int }
	// Frameworks sum in different ways: all model calls below, those without
	// embeddings, or those without what tools and other agents made.
	type sums struct {
		all, llm, own tokens
		cost, llmCost money
	}
	add := func(to *tokens, from tokens) { to.in, to.out = to.in+from.in, to.out+from.out }
	near := func(usd float64, m money) bool { return math.Abs(usd-m.usd()) <= 1e-9 }

	below := make([]sums, len(tr.runs))
	for k := range slices.Backward(tr.runs) {
		i := tr.topDown(k)
		r, b, s, kind := tr.runs[i], &tr.bills[i], below[i], tr.links[i].kind
		d := r.read()
		if !kind.isModel() {
			// A tool may charge a fee, so its cost is a sum only if it matches that of model calls below.
			mayCharge := kind == toolCode || kind == retrieverCode
			isSum := (near(d.cost, s.cost) || near(d.cost, s.llmCost)) && (!mayCharge || s.all != tokens{} || s.llmCost != money{})
			switch (tokens{d.usage.Input, d.usage.Output}) {
			case tokens{}:
				if isSum {
					*b |= repeatsCost
				}
			case s.all, s.llm, s.own:
				*b |= repeatsUsage
				if isSum || !mayCharge && s.cost != (money{}) {
					*b |= repeatsCost
				}
			default:
				*b |= mistyped
			}
		}
		p := tr.links[i].parent
		if p == none {
			continue
		}
		mine := tr.shareOf(r, *b)
		if *b&mistyped != 0 {
			mine.usage = d.usage // so that a parent that repeats it is not blamed too
		}
		used, to := tokens{mine.usage.Input, mine.usage.Output}, &below[p]
		add(&s.all, used)
		s.cost.add(mine.cost)
		if kind != embeddingCode {
			add(&s.llm, used)
			add(&s.own, used)
		}
		if kind == llmCode {
			s.llmCost.add(mine.cost)
		}
		add(&to.all, s.all)
		add(&to.llm, s.llm)
		if kind != toolCode && kind != agentCode {
			add(&to.own, s.own)
		}
		to.cost.add(s.cost)
		to.llmCost.add(s.llmCost)
	}
}

// foldObserved makes one run of a model span and its only child, when the child
// is that same call as seen on the wire.
func (tr *Trace) foldObserved() {
	folded := false
	for k := range slices.Backward(tr.runs) {
		i := tr.topDown(k)
		l, inner := tr.links[i], tr.runs[i]
		if !inner.has(observed) || l.parent == none || l.firstChild != none || l.nextSibling != none {
			continue
		}
		if above := &tr.links[l.parent]; above.kind == l.kind && l.kind.isModel() && above.firstChild == int32(i) {
			tr.runs[l.parent], tr.runs[i] = tr.fold(tr.runs[l.parent], inner), nil
			above.firstChild, folded = none, true
		}
	}
	if folded {
		tr.runs = slices.DeleteFunc(tr.runs, func(r *record) bool { return r == nil })
		tr.forest = plant(tr.runs)
	}
}

// fold returns the outer run with what the wire showed of the call.
func (c *config) fold(outer, inner *record) *record {
	r, in, inX := outer.clone(), inner.read(), inner.rare()
	if r.detail == nil {
		r.detail = new(detail)
	}
	d, x := r.detail, r.detail.ensureExtra()
	r.flags |= inner.flags &^ (started | ended)
	if inner.isOpen() {
		r.flags &^= ended
	}
	r.name = cmp.Or(r.name, inner.name)
	d.input, d.output = overlay(d.input, in.input, "user"), overlay(d.output, in.output, "assistant")
	if inner.has(hasUsage) {
		d.usage, x.billing = in.usage, inX.billing
	}
	if !outer.has(hasCost) {
		d.cost = in.cost
	}
	// The wire knows the model best, unless only the span's has a price.
	_, spanPriced := c.cost(r)
	spanModel := d.model
	d.model = inner.model()
	if _, ok := c.cost(r); !ok && spanPriced && spanModel != "" {
		d.model = spanModel
	}
	if inX.chunks > 0 {
		x.chunks, x.firstChunk = inX.chunks, inX.firstChunk
	}
	x.err, x.invalid, x.attempts = cmp.Or(x.err, inX.err), cmp.Or(x.invalid, inX.invalid), inX.attempts
	x.addLabels(inX)
	return r
}

// An overlaid payload reads as what the program set, and converses as the wire did.
type overlaid struct {
	set, wire payload
	role      string
}

func (o overlaid) json() json.RawMessage { return o.set.json() }

func (o overlaid) messages() []Message {
	if ms := o.wire.messages(o.role); len(ms) > 0 {
		return ms
	}
	return o.set.messages(o.role)
}

func overlay(set, wire payload, role string) payload {
	switch _, bad := set.v.(unencodable); {
	case wire.isZero():
		return set
	case set.isZero() || bad:
		return wire
	}
	return payload{overlaid{set, wire, role}}
}
