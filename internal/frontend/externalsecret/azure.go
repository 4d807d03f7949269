package externalsecret

import (
	"encoding/json"

	"cistern.dev/cistern/internal/store"
)

type azureProvider map[string]json.RawMessage

func (r *references) azure(field string, _ azureProvider) (store.Config, adapter) {
	r.unsupported(field, "this provider")
	return nil, nil
}
