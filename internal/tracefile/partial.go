package tracefile

import "fmt"

// LangSmith's exports do not say how many runs they hold. Each function here returns one sign that
// some are missing, or "".

func (d *langSmithDecoder) missingChildren() string {
	missing, first := map[string]bool{}, ""
	for _, r := range d.runs {
		for _, id := range r.childIDs {
			if d.byID[id] == nil {
				if missing[id] = true; first == "" || id < first {
					first = id
				}
			}
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("the export leaves out %d of the child runs that it names, such as %.80q", len(missing), first)
}

func (d *langSmithDecoder) missingPages() string {
	if !d.morePages {
		return ""
	}
	return "the export ends with a page whose cursor points to more runs"
}

// missingTokens compares what the service rolled up onto the roots with what the file's runs used.
func (d *langSmithDecoder) missingTokens(runs []*Run) string {
	var claimed, found int
	for i, r := range d.runs {
		var own, rolledUp int
		if u := runs[i].Usage; u != nil {
			own = u.Input + u.Output
		}
		if r.rolledUp != nil {
			rolledUp = r.rolledUp.usage.Input + r.rolledUp.usage.Output
		}
		switch {
		case !IsModel(runs[i].Kind):
			if found += own; r.parent == "" {
				claimed += rolledUp
			}
		case runs[i].Usage == nil && r.rolledUp == nil && !runs[i].Failed:
			return "" // this call may account for any difference
		default:
			found += max(own, rolledUp)
		}
	}
	if claimed <= found {
		return ""
	}
	return fmt.Sprintf("the export leaves out runs: its roots count %d tokens, but the runs in it only %d", claimed, found)
}
