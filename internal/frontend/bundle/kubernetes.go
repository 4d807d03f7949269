package bundle

import (
	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
)

func (references) kubernetes(field string, _ *v1.Kubernetes) (store.Config, error) {
	return nil, plan.Problemf(plan.Unsupported, field, "this backend is not built yet")
}
