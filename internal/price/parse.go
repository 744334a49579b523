package price

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// parse reads a price table in the format that the head of prices.txt describes.
func parse(text string) (*catalog, error) {
	p := parser{catalog: newCatalog()}
	n := 0
	for line := range strings.Lines(text) {
		n++
		if strings.HasPrefix(line, "#") {
			continue
		}
		if words := strings.Fields(line); len(words) > 0 {
			if err := p.line(words[0], words[1:]); err != nil {
				return nil, fmt.Errorf("prices.txt:%d: %w", n, err)
			}
		}
	}
	return p.catalog, nil
}

type parser struct {
	*catalog
	provider *provider
	entry    *entry
}

func (p *parser) line(keyword string, args []string) (err error) {
	if len(args) == 0 {
		return fmt.Errorf("nothing follows %q", keyword)
	}
	switch keyword {
	case "format":
		if args[0] != "1" {
			return fmt.Errorf("unknown format %q", args[0])
		}
	case "as-of":
		p.asOf = args[0]
	case "provider":
		p.provider, p.entry = &provider{models: index{}}, nil
		p.provider.resells, err = p.lookUp(args[1:])
		p.providers[args[0]] = p.provider
	case "unstated":
		p.unstated, err = p.lookUp(args)
	case "model":
		return p.model(args)
	default:
		return p.card(keyword, args)
	}
	return err
}

func (p *parser) lookUp(ids []string) ([]*provider, error) {
	var list []*provider
	for _, id := range ids {
		if p.providers[id] == nil {
			return nil, fmt.Errorf("provider %q is not listed above", id)
		}
		list = append(list, p.providers[id])
	}
	return list, nil
}

func (p *parser) model(names []string) error {
	if p.provider == nil {
		return errors.New("a model before any provider")
	}
	p.entry = &entry{}
	var buf [usualName]byte
	for _, name := range names {
		key := string(canonical(buf[:0], name))
		if e := p.provider.models[key]; e != nil && e != p.entry {
			return fmt.Errorf("%q names two models", name)
		}
		p.provider.models[key] = p.entry
	}
	return nil
}

func (p *parser) card(head string, rates []string) (err error) {
	name, above, long := strings.Cut(head, ">")
	t := slices.Index(tierNames[:], name)
	if t < 0 {
		return fmt.Errorf("unknown keyword or tier %q", name)
	}
	if p.entry == nil {
		return errors.New("rates before any model")
	}
	c := card{tier: tier(t), above: always}
	if long {
		if c.above, err = strconv.Atoi(above); err != nil || c.above < 0 {
			return fmt.Errorf("bad token count %q", above)
		}
	}
	for _, word := range rates {
		key, value, _ := strings.Cut(word, "=")
		k := slices.Index(classNames[:], key)
		rate, err := strconv.ParseFloat(value, 64)
		if k < 0 || err != nil || !validRate(rate) {
			return fmt.Errorf("bad rate %q", word)
		}
		c.set(class(k), rate)
	}
	if !c.has(input) {
		return errors.New("no input rate")
	}
	if slices.ContainsFunc(p.entry.cards, func(d card) bool { return d.tier == c.tier && d.above >= c.above }) {
		return fmt.Errorf("%q is repeated or out of order", head)
	}
	p.entry.cards = append(p.entry.cards, c)
	return nil
}
