//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
)

// vaultNamespace is that of testdata/vault.yaml.
const vaultNamespace = "e2e-vault"

// vault writes to Vault's API as root, by way of the API server.
func (c *cluster) vault(path, body string) error {
	answer, err := c.client.CoreV1().RESTClient().Verb(http.MethodPost).
		Namespace(vaultNamespace).Resource("pods").Name("vault:8200").SubResource("proxy").Suffix("v1", path).
		SetHeader("X-Vault-Token", "root").Body([]byte(body)).DoRaw(c.Context())
	if err != nil {
		return fmt.Errorf("%s: %w: %s", path, err, answer)
	}
	return nil
}

// setUpVault lets the controller and the shop's pods log in with their service
// accounts, and returns Vault's address.
func (c *cluster) setUpVault() string {
	c.eventually(func() error { return c.vault("secret/config", `{"max_versions": 20}`) })
	c.check(c.vault("sys/policies/acl/read", `{"policy": "path \"secret/*\" { capabilities = [\"read\"] }"}`))
	c.check(c.vault("sys/auth/kubernetes", `{"type": "kubernetes"}`))
	c.check(c.vault("auth/kubernetes/config", fmt.Sprintf(`{"kubernetes_host": "https://%s"}`, c.serviceIP("default", "kubernetes"))))
	for role, namespace := range map[string]string{"cistern": home, "default": shop} {
		c.check(c.vault("auth/kubernetes/role/"+role,
			fmt.Sprintf(`{"bound_service_account_names": %q, "bound_service_account_namespaces": %q, "token_policies": "read"}`, role, namespace)))
	}
	return "http://" + c.serviceIP(vaultNamespace, "vault") + ":8200"
}

func (c *cluster) serviceIP(namespace, name string) string {
	return c.kubectl(namespace, "get", "service", name, "--output=jsonpath={.spec.clusterIP}")
}

// put stores a value of the shop's, with two keys that change together.
func (c *cluster) put(name, password string) {
	c.Helper()
	c.check(c.vault("secret/data/teams/"+shop+"/"+name, fmt.Sprintf(`{"data": {"password": %q, "user": "for-%[1]s"}}`, password)))
}

// rotate changes the value that volumes hold.
func (c *cluster) rotate() {
	c.Helper()
	password := fmt.Sprint("hunter", len(c.history))
	c.put("db", password)
	c.history = append(c.history, fmt.Sprintf("password=%s user=for-%[1]s", password))
}

func (c *cluster) current() string { return c.history[len(c.history)-1] }

// sealVault has Vault answer 503 until unseal is called.
func (c *cluster) sealVault() (unseal func()) {
	key := regexp.MustCompile(`Unseal Key: (\S+)`).FindStringSubmatch(c.logs(vaultNamespace, "app=vault"))
	if key == nil {
		c.Fatal("Vault has not printed its unseal key")
	}
	c.check(c.vault("sys/seal", "{}"))
	return func() {
		c.check(c.vault("sys/unseal", fmt.Sprintf(`{"key": %q}`, key[1])))
		c.eventually(func() error { return c.vault("secret/config", `{"max_versions": 20}`) })
	}
}
