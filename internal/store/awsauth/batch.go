package awsauth

import (
	"context"
	"slices"

	"cistern.dev/cistern/internal/store"
)

// Answers are the results of a batch call, by the id that each seems to be for.
type Answers map[string][]store.Result

// Add notes a result.
func (a Answers) Add(id string, value store.Value, err error) {
	a[id] = append(a[id], store.Result{Value: value, Err: err})
}

// Batch is [store.Batcher.ReadBatch] around one call.
// A name that got no answer, or more than one, is read alone.
func (s *Session) Batch(ctx context.Context, single store.Reader, names []string, call func(ids []string) (Answers, error)) ([]store.Result, error) {
	results := make([]store.Result, len(names))
	var ids []string
	for i, name := range names {
		if results[i].Err = s.CheckName(name); results[i].Err == nil && !slices.Contains(ids, name) {
			ids = append(ids, name)
		}
	}
	if len(ids) == 0 {
		return results, nil
	}
	answers, err := call(ids)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		if found := answers[name]; len(found) == 1 {
			results[i] = found[0]
		} else if results[i].Err == nil {
			results[i] = readAlone(ctx, single, name)
		}
	}
	return results, nil
}

func readAlone(ctx context.Context, single store.Reader, name string) store.Result {
	if err := store.Spend(ctx); err != nil {
		return store.Result{Err: store.AsError(err)}
	}
	value, err := single.Read(ctx, store.Ref{Name: name})
	return store.Result{Value: value, Err: err}
}
