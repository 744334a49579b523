package layout

import "slices"

const relaxations = 12

// place gives each cell its height: near its neighbours, in its column's order, clear of the cells beside it.
func (g *grid) place() {
	for _, column := range g.columns {
		settle(column, func(*cell) float64 { return 0 })
	}
	for range relaxations {
		for _, column := range g.columns {
			settle(column, amidNeighbours)
		}
		for _, column := range slices.Backward(g.columns) {
			settle(column, amidNeighbours)
		}
	}
	for _, column := range slices.Backward(g.columns) {
		settle(column, straightened)
	}
}

func amidNeighbours(c *cell) float64 {
	if len(c.left)+len(c.right) == 0 {
		return c.y
	}
	sum := 0.0
	for _, n := range c.left {
		sum += n.y
	}
	for _, n := range c.right {
		sum += n.y
	}
	return sum / float64(len(c.left)+len(c.right))
}

// straightened levels a label or bend with one of its neighbours, so that its edge curves once, not twice.
func straightened(c *cell) float64 {
	switch {
	case c.role == nodeCell || len(c.right) == 0:
		return c.y
	case c.role == labelCell && len(c.right[0].left) > 1:
		return c.left[0].y
	case c.role == bendCell && c.right[0].role == nodeCell:
		return c.y
	}
	return c.right[0].y
}

// settle moves the cells as close to where they want to be as their order and sizes allow,
// by pooling neighbours that would overlap (isotonic regression).
func settle(column []*cell, want func(*cell) float64) {
	type pool struct {
		sum  float64
		size int
	}
	mean := func(p pool) float64 { return p.sum / float64(p.size) }
	pools := make([]pool, 0, len(column))
	stacked := 0.0
	for _, c := range column {
		stacked += c.above
		p := pool{want(c) - stacked, 1}
		c.y = stacked
		stacked += c.below
		for len(pools) > 0 && mean(pools[len(pools)-1]) > mean(p) {
			last := pools[len(pools)-1]
			pools, p = pools[:len(pools)-1], pool{last.sum + p.sum, last.size + p.size}
		}
		pools = append(pools, p)
	}
	for _, p := range pools {
		for _, c := range column[:p.size] {
			c.y += mean(p)
		}
		column = column[p.size:]
	}
}
