package price

import (
	"cmp"
	_ "embed"
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"
)

//go:embed prices.txt
var builtinText string

var builtin = sync.OnceValue(func() *catalog {
	c, err := parse(builtinText)
	if err != nil {
		// The tests keep this from being released. Were it to be, costs are unknown and nothing crashes.
		return newCatalog()
	}
	return c
})

// A catalog is a table of list prices.
type catalog struct {
	asOf      string
	providers map[string]*provider
	unstated  []*provider // searched when no provider is given: makers, then hosts

	// Names repeat, so the latest answers are kept, two slots to a name.
	seed   maphash.Seed
	recent [512][2]atomic.Pointer[answer]
}

type provider struct {
	models  index
	resells []*provider // whose standard prices apply to the models it does not list
}

type answer struct {
	provider, model string
	entry           *entry // nil if there is none
	resold          bool
}

func newCatalog() *catalog {
	return &catalog{providers: map[string]*provider{}, seed: maphash.MakeSeed()}
}

func (c *catalog) find(provider, model string) *answer {
	if len(model)+len(provider) > maxName {
		return &answer{}
	}
	slots := &c.recent[(maphash.String(c.seed, model)+uint64(len(provider)))%uint64(len(c.recent))]
	for i := range slots {
		if a := slots[i].Load(); a != nil && a.model == model && a.provider == provider {
			return a
		}
	}
	// Clones, lest a name cut from a large body keep it alive.
	a := &answer{provider: strings.Clone(provider), model: strings.Clone(model)}
	a.entry, a.resold = c.resolve(provider, model)
	slots[1].Store(slots[0].Swap(a))
	return a
}

func (c *catalog) resolve(providerName, model string) (e *entry, resold bool) {
	var p *provider
	if providerName != "" {
		providerName = strings.ToLower(providerName)
		if p = c.providers[cmp.Or(providerID(providerName), providerName)]; p == nil {
			return nil, false
		}
	}
	for name := canonical(nil, model); len(name) > 0; {
		host, rest := cutPrefix(name)
		named := c.providers[providerID(string(host))]
		if p == nil {
			p = named
		}
		if e, resold = c.search(p, name); e != nil {
			return e, resold
		}
		if len(host) > 0 && named == nil {
			break // served by someone whose prices are not listed
		}
		name = rest
	}
	return nil, false
}

// search looks name up at p, or at every provider if p is nil.
func (c *catalog) search(p *provider, name []byte) (e *entry, resold bool) {
	others := c.unstated
	if p != nil {
		if e := p.models.find(name); e != nil {
			return e, false
		}
		others = p.resells
	}
	for _, other := range others {
		if e := other.models.find(name); e != nil {
			return e, p != nil
		}
	}
	return nil, false
}
