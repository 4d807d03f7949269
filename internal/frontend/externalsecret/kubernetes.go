package externalsecret

import (
	"encoding/json"

	"cistern.dev/cistern/internal/store"
)

type kubernetesProvider map[string]json.RawMessage

func (r *references) kubernetes(field string, _ kubernetesProvider) (store.Config, adapter) {
	r.unsupported(field, "this provider")
	return nil, nil
}
