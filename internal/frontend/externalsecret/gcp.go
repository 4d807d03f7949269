package externalsecret

import (
	"encoding/json"

	"cistern.dev/cistern/internal/store"
)

type gcpProvider map[string]json.RawMessage

func (r *references) gcp(field string, _ gcpProvider) (store.Config, adapter) {
	r.unsupported(field, "this provider")
	return nil, nil
}
