# The key is a throwaway, made for this file.
{apiVersion: v1, kind: Namespace, metadata: {name: stored}}
---
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: plain}
spec:
  store: {kind: ClusterStore, name: aws}
  sources: [{find: {prefix: member-00, pattern: '[0-2]-of'}}]
  secret: {ownership: Merge, labels: {app: shop}, annotations: {note: x}}
---
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: packed}
spec:
  store: {kind: ClusterStore, name: aws}
  sources: [{find: {prefix: member-}}]
  secret: {ownership: Orphan}
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata: {name: sealed, annotations: {sealedsecrets.bitnami.com/skip-set-owner-references: "true"}}
spec:
  encryptedData: {a: AIB0YXDrofQOvO6V+ss5XJAsF8Kbmdp9N2JK04NiJKE5aftMHKrygQ8DVXWA+z1y2s2OIMEFu5BLpIhf4Ty+/FzDtVdAZMq65yE2xmD/IqE3J9Cxb+H1XQCNcTkF6RCGGtWmjVdk1Kejk0NKrqv7VUJGHxI7M/jmgW5v2Figlw7ZBfeWKZhMHlILgnzZgpnYi6yL}
  template: {metadata: {annotations: {sealedsecrets.bitnami.com/skip-set-owner-references: "true"}}}
---
apiVersion: v1
data:
  tls.crt: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJoakNCOEtBREFnRUNBaFJxUG9EbVdtYWljN3ZkUFYxT1o5clJSU01MQlRBTkJna3Foa2lHOXcwQkFRc0YKQURBQU1CNFhEVEkyTVRJeU5UQTVOREkwTmxvWERUSTJNVEl5TlRFd05ESTBObG93QURDQm56QU5CZ2txaGtpRwo5dzBCQVFFRkFBT0JqUUF3Z1lrQ2dZRUFycFkxQVlzOWdrdlJROUUzbkNVQUo5d2tTTEVzTDZ3Tk1kYXlrMjdQCmdoUXg2d29ObHF5NjZhdll2K24wKzVTOHN2ODZkT0xKVTJTM0VHZFFrRkcxaUhjNzlBeithei9aS2FRQWcwMHAKZEppZ3djK1NvZkhKWEMvdWRFKzBUQUZIai9mMlN2a0ZaRHdaaW8yYk5yRzRRU0h1MFZsbi9UampjaVpCSnIwcwpGT01DQXdFQUFUQU5CZ2txaGtpRzl3MEJBUXNGQUFPQmdRQ0RzZE9OcEY5V2d1Y1UyQXZOUUw2a3BtZ2hTY1NqCmhBTnBSa0VHQmphajl0dURLbHdFNi9UQ3l2RnJ0a2Via0twa1lUek5MeUlkb25Sd3p0Q296UmlNMC9RTDBvcTcKVUZuMzdUd2w1KzJHM1E1UWdSWmxuUGJvQW43c3lNaUpwSzkxdkU3WEhNbE9vSDBBWVJHUHZmSHlRenpTc0hqeQp0NS9YL2IxM2lhOERUdz09Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
  tls.key: LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JSUNkUUlCQURBTkJna3Foa2lHOXcwQkFRRUZBQVNDQWw4d2dnSmJBZ0VBQW9HQkFLNldOUUdMUFlKTDBVUFIKTjV3bEFDZmNKRWl4TEMrc0RUSFdzcE51ejRJVU1lc0tEWmFzdXVtcjJML3A5UHVVdkxML09uVGl5Vk5rdHhCbgpVSkJSdFloM08vUU0vbXMvMlNta0FJTk5LWFNZb01IUGtxSHh5Vnd2N25SUHRFd0JSNC8zOWtyNUJXUThHWXFOCm16YXh1RUVoN3RGWlovMDQ0M0ltUVNhOUxCVGpBZ01CQUFFQ2dZQVgwVUlWOHlyeHF1bzNqWmsvNGdSWUZtanEKSHliZlhMZHl4SGx1M09wNDNTSEU1akF6RFY3S2RnNkhKVXhZbUtmNE8yZ20wMXc5SzVEckwwMEhBejZpZWxjegpqVWZLOVQyS0xsc3RRNThNSTJsVkZ1VUFBdVVHd2dlRjNldFpHQlBXaC9vNEZqcEpaU3NXTkRXUFdiV01HSGxaCnlZTW5pN0dNYm5ORUJQU3A4UUpCQU5YNTRreVh3U3hSM1JWZVN4Q1VzazVGQjJCWUxweVRHa2dVd1d1OEs4d3EKc1IrL3pGRDRmTnMxUFd1OGlCNGFKTmtJMUpOb3VsblRrNDkvQzd2c3dqY0NRUURRMysvV0IwQnRwcy9wQkxxUwpQaVFNMmFsd1h2K3RRZ3VSV2RoTks4b09tbUdOQ2V1bzZ2U2tSOVJJT2R6WmlJYlJtL1FaK3VEd3lJTU8zNmtkClhWeTFBa0FkcDl0WVdEUDZxNEhqbzBUdUVGM0NBVWtyYmkxUG9BZWxjOUwyMW9hUGJsOU1FaTRFRHR4bkdUTGgKQ3FrbTJ1SytmYjNRakZRL2ZOWlhyZmozVzdIekFrQkZ6RTlNNmlkeGZPakZLVHRmV3p5WXZyT01SWEtTNXhzTwplME40cGtWakU5dTlVYTlhUndseFREOTMwejRsd3lXcUxiOG9YMW1EbkwyTzN0YVlaWFp4QWtBeFZuRGxOWUhMCkRYU3FNZFoyYVRnNmFraU9rSkV3Q3Z5US90aVRaWG84Y0ZUWkhVbytoOGRFN2grUWZBMFJnMjZzU2N2Z0RhTW8KMi80UU1ULzd0ZWJmCi0tLS0tRU5EIFBSSVZBVEUgS0VZLS0tLS0K
kind: Secret
metadata:
  labels:
    sealedsecrets.bitnami.com/sealed-secrets-key: active
  name: key
type: kubernetes.io/tls
---
apiVersion: v1
data:
  member-000-of-a-selection: dg==
  member-001-of-a-selection: dg==
  member-002-of-a-selection: dg==
kind: Secret
metadata:
  annotations:
    cistern.dev/stamp: '{"v":1,"for":"plain","by":{"SecretBundle/plain":{"keys":["member-000-of-a-selection","member-001-of-a-selection","member-002-of-a-selection"],"labels":["app"],"annotations":["note"],"merged":true,"revision":1,"members":{"37991283980f":["member-000-of-a-selection","member-001-of-a-selection","member-002-of-a-selection"]}}}}'
    note: x
  labels:
    app: shop
    cistern.dev/managed: "true"
  name: plain
type: Opaque
---
apiVersion: v1
data:
  member-000-of-a-selection: dg==
  member-001-of-a-selection: dg==
  member-002-of-a-selection: dg==
  member-003-of-a-selection: dg==
  member-004-of-a-selection: dg==
  member-005-of-a-selection: dg==
  member-006-of-a-selection: dg==
  member-007-of-a-selection: dg==
  member-008-of-a-selection: dg==
  member-009-of-a-selection: dg==
  member-010-of-a-selection: dg==
  member-011-of-a-selection: dg==
  member-012-of-a-selection: dg==
  member-013-of-a-selection: dg==
  member-014-of-a-selection: dg==
  member-015-of-a-selection: dg==
  member-016-of-a-selection: dg==
  member-017-of-a-selection: dg==
  member-018-of-a-selection: dg==
  member-019-of-a-selection: dg==
  member-020-of-a-selection: dg==
  member-021-of-a-selection: dg==
  member-022-of-a-selection: dg==
  member-023-of-a-selection: dg==
  member-024-of-a-selection: dg==
  member-025-of-a-selection: dg==
  member-026-of-a-selection: dg==
  member-027-of-a-selection: dg==
  member-028-of-a-selection: dg==
  member-029-of-a-selection: dg==
  member-030-of-a-selection: dg==
  member-031-of-a-selection: dg==
  member-032-of-a-selection: dg==
  member-033-of-a-selection: dg==
  member-034-of-a-selection: dg==
  member-035-of-a-selection: dg==
  member-036-of-a-selection: dg==
  member-037-of-a-selection: dg==
  member-038-of-a-selection: dg==
  member-039-of-a-selection: dg==
  member-040-of-a-selection: dg==
  member-041-of-a-selection: dg==
  member-042-of-a-selection: dg==
  member-043-of-a-selection: dg==
  member-044-of-a-selection: dg==
  member-045-of-a-selection: dg==
  member-046-of-a-selection: dg==
  member-047-of-a-selection: dg==
  member-048-of-a-selection: dg==
  member-049-of-a-selection: dg==
  member-050-of-a-selection: dg==
  member-051-of-a-selection: dg==
  member-052-of-a-selection: dg==
  member-053-of-a-selection: dg==
  member-054-of-a-selection: dg==
  member-055-of-a-selection: dg==
  member-056-of-a-selection: dg==
  member-057-of-a-selection: dg==
  member-058-of-a-selection: dg==
  member-059-of-a-selection: dg==
  member-060-of-a-selection: dg==
  member-061-of-a-selection: dg==
  member-062-of-a-selection: dg==
  member-063-of-a-selection: dg==
  member-064-of-a-selection: dg==
  member-065-of-a-selection: dg==
  member-066-of-a-selection: dg==
  member-067-of-a-selection: dg==
  member-068-of-a-selection: dg==
  member-069-of-a-selection: dg==
  member-070-of-a-selection: dg==
  member-071-of-a-selection: dg==
  member-072-of-a-selection: dg==
  member-073-of-a-selection: dg==
  member-074-of-a-selection: dg==
  member-075-of-a-selection: dg==
  member-076-of-a-selection: dg==
  member-077-of-a-selection: dg==
  member-078-of-a-selection: dg==
  member-079-of-a-selection: dg==
  member-080-of-a-selection: dg==
  member-081-of-a-selection: dg==
  member-082-of-a-selection: dg==
  member-083-of-a-selection: dg==
  member-084-of-a-selection: dg==
  member-085-of-a-selection: dg==
  member-086-of-a-selection: dg==
  member-087-of-a-selection: dg==
  member-088-of-a-selection: dg==
  member-089-of-a-selection: dg==
  member-090-of-a-selection: dg==
  member-091-of-a-selection: dg==
  member-092-of-a-selection: dg==
  member-093-of-a-selection: dg==
  member-094-of-a-selection: dg==
  member-095-of-a-selection: dg==
  member-096-of-a-selection: dg==
  member-097-of-a-selection: dg==
  member-098-of-a-selection: dg==
  member-099-of-a-selection: dg==
kind: Secret
metadata:
  annotations:
    cistern.dev/stamp: H4sIAAAAAAAA/+zWO2rDQBCH8btMLRHtc3ZV5gopQwrZXoPxK0iOwQjdPYgEUoR8BwjbDfyn+lXfLHfpTSP76yi9vA/bY9lJI5uH9LO8lO1Ybs8fl92pPH1v/SzH8pikf5VzOW/K2HZd11737dBO5VS2t8P1Is3PZmCzsDnYPGwBtgibwpZgy39vBlwMuBhwMeBiwMWAiwEXAy4GXAy4WHCx4GLBxYKLBRcLLhZcLLhYcLHg4sDFgYsDFwcuDlwcuDhwceDiwMWBiwcXDy4eXDy4eHDx4OLBxYOLBxcPLgFcArgEcAngEsAlgEsAlwAuAVwCuERwieASwSWCSwSXCC4RXCK4RHCJ4KLgouCi4KLgouCi4KLgouCi4KLgksAlgUsClwQuCVwSuCRwSeCSwCWBSwaXDC4ZXDK4ZHDJ4JLBJYNLBpf8y+WtkbHcD9N6r8X89TmtQZy9HbQL0WgcahjXMK5hXMO4hnEN4xrGNYxrGNcw/udhvCzL8hkAAP//QBlZxkgWAAA=
  labels:
    cistern.dev/managed: "true"
  name: packed
type: Opaque
---
apiVersion: v1
data:
  a: dg==
kind: Secret
metadata:
  annotations:
    cistern.dev/stamp: '{"v":1,"for":"sealed","by":{"SealedSecret/sealed":{"keys":["a"],"annotations":["sealedsecrets.bitnami.com/skip-set-owner-references"],"revision":1,"proof":"866b155923651733.Qd2vmCiXXh2r-G-DoEW3GA"}}}'
    sealedsecrets.bitnami.com/skip-set-owner-references: "true"
  labels:
    cistern.dev/managed: "true"
  name: sealed
type: Opaque
