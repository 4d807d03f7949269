# Two bundles keep one key each in the Secret "app", and leave its other keys alone.
# They use the store of aws.yaml.
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: app-db, namespace: shop}
spec:
  store: {kind: ClusterStore, name: aws}
  sources: [{key: DB_PASSWORD, name: teams/shop/db, property: password}]
  secret: {name: app, ownership: Merge}
---
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: app-search, namespace: shop}
spec:
  store: {kind: ClusterStore, name: aws}
  sources: [{key: SEARCH_URL, name: shared/search-url}]
  secret: {name: app, ownership: Merge}
