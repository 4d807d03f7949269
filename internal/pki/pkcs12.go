package pki

import (
	"crypto"
	"crypto/sha3"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"

	"software.sslmate.com/src/go-pkcs12"
)

// maxIterations admits three derivations of the 600,000 rounds that the most
// careful tools use.
const maxIterations = 2_000_000

// FromPKCS12 returns an archive's private key, and its certificates in the order
// of [OrderChain]. [KeyPEM] and [CertificatesPEM] give their text.
func FromPKCS12(archive []byte, password string) (crypto.PrivateKey, []*x509.Certificate, error) {
	if iterations(archive, 0) > maxIterations {
		return nil, nil, fmt.Errorf("the PKCS#12 archive asks for more than %d rounds of key derivation", maxIterations)
	}
	key, first, rest, err := pkcs12.DecodeChain(archive, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, nil, errors.New("the password does not open the PKCS#12 archive")
	}
	if err != nil {
		return nil, nil, errors.New("the value is no PKCS#12 archive in DER form with one key and its certificate")
	}
	chain, err := OrderChain(append([]*x509.Certificate{first}, rest...), key)
	return key, chain, err
}

// iterations adds up the numbers that follow a salt, which is how every key
// derivation states its cost. It cannot see into the encrypted parts.
func iterations(der []byte, depth int) int64 {
	var total int64
	for salted := false; len(der) > 0 && depth < 32; {
		var element asn1.RawValue
		var err error
		if der, err = asn1.Unmarshal(der, &element); err != nil {
			break
		}
		universal := element.Class == asn1.ClassUniversal
		var count int64
		switch {
		case universal && element.Tag == asn1.TagInteger && salted:
			if _, err := asn1.Unmarshal(element.FullBytes, &count); err == nil {
				total += max(0, min(count, maxIterations+1))
			}
		case universal && element.Tag == asn1.TagOctetString:
			salted = true
			// Only a wrapped SEQUENCE is looked into: anything else is a salt or ciphertext.
			var inner asn1.RawValue
			if rest, err := asn1.Unmarshal(element.Bytes, &inner); err == nil && len(rest) == 0 && inner.Tag == asn1.TagSequence {
				total += iterations(inner.Bytes, depth+1)
			}
		case element.IsCompound:
			total += iterations(element.Bytes, depth+1)
		}
	}
	return total
}

// ToPKCS12 returns an archive of a key and its chain, leaf first. The same input
// always gives the same bytes.
func ToPKCS12(key crypto.PrivateKey, chain []*x509.Certificate, password string) ([]byte, error) {
	keyPEM, err := KeyPEM(key)
	if err != nil {
		return nil, err
	}
	archive, err := pkcs12.Modern2023.WithRand(salts(keyPEM, chain)).Encode(key, chain[0], chain[1:], password)
	return archive, encodingError(err)
}

// ToTrustStore returns an archive of certificates that Java takes as trusted.
// The same input always gives the same bytes.
func ToTrustStore(certificates []*x509.Certificate, password string) ([]byte, error) {
	archive, err := pkcs12.Modern2023.WithRand(salts(nil, certificates)).EncodeTrustStore(certificates, password)
	return archive, encodingError(err)
}

// salts stands in for randomness. It follows from the content and not from the
// password, of which a salt would otherwise be a fast hash.
func salts(key []byte, certificates []*x509.Certificate) io.Reader {
	stream := sha3.NewCSHAKE256(nil, []byte("cistern.dev/pkcs12"))
	_, _ = stream.Write(append(key, CertificatesPEM(certificates...)...))
	return stream
}

func encodingError(err error) error {
	if err != nil {
		return errors.New("PKCS#12 cannot hold this key or password")
	}
	return nil
}
