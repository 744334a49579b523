package layout

import "slices"

const relaxations = 12

// place gives each cell its height: near its neighbours, in its column's order, clear of the cells beside it.
func (g *grid) place() {
	for _, column := range g.columns {
		settle(column, func(*cell) float64 { return 0 })
	}
	g.relax(amidNeighbours, amidNeighbours)
	g.relax(levelWithLeft, levelWithRight)
}

// relax sweeps to and fro, with a rule for each direction that says where a cell wants to be.
func (g *grid) relax(rightward, leftward func(*cell) float64) {
	for range relaxations {
		for _, column := range g.columns {
			settle(column, rightward)
			g.steps += 2 * len(column)
		}
		for _, column := range slices.Backward(g.columns) {
			settle(column, leftward)
		}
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

// levelWithLeft and levelWithRight straighten edges, so that each curves once or twice, not in every column.
func levelWithLeft(c *cell) float64 {
	if c.role == bendCell && len(c.left) == 1 {
		return c.left[0].y
	}
	return c.y
}

func levelWithRight(c *cell) float64 {
	if c.role == nodeCell || len(c.right) == 0 {
		return c.y
	}
	switch next := c.right[0]; {
	case c.role == bendCell && next.role == nodeCell:
		return c.y
	case c.role == labelCell && next.role == nodeCell && len(next.left) > 1:
		return c.left[0].y
	default:
		return next.y
	}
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
