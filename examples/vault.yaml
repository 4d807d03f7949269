# A team's own store, which logs in to Vault with an AppRole from the Secret "approle".
apiVersion: cistern.dev/v1
kind: Store
metadata: {name: vault, namespace: shop}
spec:
  vault:
    address: https://vault.example.com:8200
    mount: secret
    auth:
      appRole:
        roleID: {name: approle, key: role-id}
        secretID: {name: approle, key: secret-id}
---
# Every field of secret/shop/api becomes a key.
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: api, namespace: shop}
spec:
  store: {name: vault}
  sources:
    - extract: shop/api
