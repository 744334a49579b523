package main

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// The source's prefix rules may stop in the middle of a date or version.
	unfinished = regexp.MustCompile(`(-20\d\d)?[-@]?$`)
	fragments  = map[string]string{"ft:gpt-4-0": "ft:gpt-4", "gemini-2.0-flash-0": "gemini-2.0-flash"}

	// The matcher drops these by itself.
	affixes = regexp.MustCompile(`^(us|us-gov|eu|apac|au|in|jp)\.|^(cerebras|x-ai)[/:]|-v1$`)

	dated = regexp.MustCompile(`^(.+)-(?:20(\d\d)-?(\d\d)-?\d\d|(2\d)(\d\d))$`)
)

// lookalikes are models that the source does not price, though their names read as versions of ones it does.
var lookalikes = map[string][]string{"openai": {"babbage-002", "davinci-002"}}

// names turns the source's loose rules into whole names. It returns those of each model, and the model of each.
// As in the source, the first model to claim a name keeps it.
func (p *provider) names() (names [][]string, owner map[string]int) {
	names, owner = make([][]string, len(p.Models)), map[string]int{}
	claim := func(i int, name string) {
		if _, taken := owner[name]; !taken {
			owner[name] = i
			names[i] = append(names[i], name)
		}
	}
	for i, m := range p.Models {
		for _, name := range m.Match.Equals {
			claim(i, strings.ToLower(name))
		}
		for _, rule := range slices.Concat(m.Match.Prefix, m.Match.Suffix, m.Match.Contains) {
			claim(i, wholeName(rule))
		}
	}
	for i, m := range p.Models {
		if !strings.HasPrefix(m.ID, "regional.") { // a label that no request uses
			claim(i, wholeName(m.ID))
		}
	}
	// Google serves each model as dated previews first. Only where the source's rule covers them do they share its price.
	for i, m := range p.Models {
		for _, rule := range slices.Concat(m.Match.Prefix, m.Match.Contains) {
			if rule == m.ID && strings.HasPrefix(rule, "gemini-") && !strings.Contains(rule, "-preview") {
				claim(i, rule+"-preview")
				claim(i, rule+"-exp")
			}
			if name, ok := servedAs[rule]; ok {
				claim(i, name)
			}
		}
	}
	for i := range names {
		names[i] = slices.DeleteFunc(names[i], func(name string) bool {
			bare := affixes.ReplaceAllString(name, "")
			j, listed := owner[bare]
			return bare != name && listed && j == i
		})
		slices.Sort(names[i])
	}
	return names, owner
}

func wholeName(rule string) string {
	rule = strings.ToLower(rule)
	if name, ok := fragments[rule]; ok {
		return name
	}
	return unfinished.ReplaceAllString(rule, "")
}

// unpriced returns the names that must stay unknown although dropping a suffix would find a price.
// NAME-latest is one when the newest dated NAME costs something other than NAME does.
func (p *provider) unpriced(owner map[string]int) []string {
	type release struct {
		month string
		model int
	}
	newest := map[string]release{}
	for _, name := range slices.Sorted(maps.Keys(owner)) {
		if m := dated.FindStringSubmatch(name); m != nil {
			if month := strings.Join(m[2:], ""); month >= newest[m[1]].month {
				newest[m[1]] = release{month, owner[name]}
			}
		}
	}
	names := slices.Clone(lookalikes[p.ID])
	for base, r := range newest {
		if i, ok := owner[base]; ok && !maps.Equal(p.Models[i].Price, p.Models[r.model].Price) {
			names = append(names, base+"-latest")
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { _, listed := owner[name]; return listed })
}

// servedAs holds the names in use that the source covers only by a rule for part of a name.
var servedAs = map[string]string{
	"computer-use":           "computer-use-preview",
	"gemini-3.1-pro-preview": "gemini-3.1-pro-preview-customtools",
}
