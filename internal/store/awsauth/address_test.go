package awsauth

import (
	"regexp"
	"testing"
)

// Regions, roles and names are taken just if they have the documented form.
func FuzzAddress(f *testing.F) {
	for _, text := range []string{
		"eu-west-1", "s3-us-west-2", "a.example.org/-x-1", "arn:aws:iam::123456789012:role/a/b", "arn:aws:ssm:eu-west-1:123456789012:parameter/a:3", "arn:aws:ssm:us-east-1:1:a",
	} {
		f.Add(text)
	}
	region, role := regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+$`), regexp.MustCompile(`^arn:[^:]*:iam:[^:]*:[0-9]{12}:role/`)
	address, ours := regexp.MustCompile(`^arn:`), regexp.MustCompile(`^arn:[^:]*:ssm:eu-west-1:[^:]*:`)
	session := &Session{service: "ssm"}
	session.Config.Region = "eu-west-1"
	f.Fuzz(func(t *testing.T, text string) {
		if isRegion(text) != (region.MatchString(text) && len(text) <= 32) || IsRole(text) != role.MatchString(text) {
			t.Errorf("it is a region (%t) or a role (%t)", isRegion(text), IsRole(text))
		}
		if err := session.CheckName(text); (err == nil) != (!address.MatchString(text) || ours.MatchString(text)) {
			t.Errorf("as a name: %v", err)
		}
	})
}
