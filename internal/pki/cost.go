package pki

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

// An archive says itself how much work it takes to open, and the library does
// whatever it says. So its outline is read first, in the library's own terms.

// MaxRounds admits three derivations of the 600,000 rounds that the most
// careful tools use.
const MaxRounds = 2_000_000

var (
	errNoArchive = errors.New("the value is no PKCS#12 archive in DER form with one key and its certificate")
	errRounds    = fmt.Errorf("the PKCS#12 archive asks for more than %d rounds of key derivation", MaxRounds)
	errHiddenKey = errors.New("the PKCS#12 archive has its key within an encrypted part, which hides what it costs to open, and must be exported again")
)

// These are of RFC 7292 and RFC 8018.
var (
	oidData        = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidKey         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 1}
	oidShroudedKey = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
	oidPBES2       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}
	oidPBMAC1      = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 14}
	oidSHA1        = asn1.ObjectIdentifier{1, 3, 14, 3, 2, 26}
)

type (
	pfx struct {
		Version int
		Parts   typed
		MAC     mac `asn1:"optional"`
	}
	mac struct {
		Digest keyed
		Salt   []byte
		Rounds int `asn1:"optional,default:1"`
	}
	// typed is a ContentInfo, or a SafeBag without its attributes.
	typed struct {
		Type    asn1.ObjectIdentifier
		Content asn1.RawValue `asn1:"tag:0,explicit,optional"`
	}
	// keyed is a DigestInfo or an EncryptedPrivateKeyInfo.
	keyed struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	encryptedPart struct {
		Version int
		Content struct {
			Type      asn1.ObjectIdentifier
			Algorithm pkix.AlgorithmIdentifier
		}
	}
)

// An outline is what an archive shows without its password.
type outline struct {
	rounds    int
	encrypted []typed
	fault     error
}

// Rounds returns how many of key derivation an archive asks for.
func Rounds(archive []byte) int { return outlineOf(archive).rounds }

// checkCost refuses an archive that could take long to open.
func checkCost(archive []byte, password string) error {
	o := outlineOf(archive)
	if o.fault == nil && slices.ContainsFunc(o.encrypted, func(part typed) bool { return holdsKey(part, password) }) {
		return errHiddenKey
	}
	return o.fault
}

func outlineOf(archive []byte) (o outline) {
	whole := read[pfx](&o, archive)
	if scheme := whole.MAC.Digest.Algorithm; scheme.Algorithm.Equal(oidPBMAC1) {
		o.derive(scheme)
	} else if len(scheme.Algorithm) > 0 {
		o.count(whole.MAC.Rounds)
	}
	for _, part := range read[[]typed](&o, read[[]byte](&o, whole.Parts.Content.Bytes)) {
		if !part.Type.Equal(oidData) {
			o.derive(read[encryptedPart](&o, part.Content.Bytes).Content.Algorithm)
			o.encrypted = append(o.encrypted, part)
			continue
		}
		for _, bag := range read[[]typed](&o, read[[]byte](&o, part.Content.Bytes)) {
			o.note(bag)
		}
	}
	if len(o.encrypted) > 2 { // as many as the library takes
		o.fail(errNoArchive)
	}
	return o
}

func read[T any](o *outline, der []byte) (value T) {
	if _, err := asn1.Unmarshal(der, &value); err != nil {
		o.fail(errNoArchive)
	}
	return value
}

func (o *outline) fail(err error) {
	if o.fault == nil {
		o.fault = err
	}
}

func (o *outline) note(bag typed) {
	key := bag.Content.Bytes
	switch {
	case bag.Type.Equal(oidShroudedKey):
		shrouded := read[keyed](o, key)
		o.derive(shrouded.Algorithm)
		key = shrouded.Data
	case !bag.Type.Equal(oidKey):
		return
	}
	if len(key) > maxKeySize {
		o.fail(errKeySize)
	}
}

func (o *outline) derive(scheme pkix.AlgorithmIdentifier) {
	if scheme.Algorithm.Equal(oidPBES2) || scheme.Algorithm.Equal(oidPBMAC1) {
		scheme = read[struct{ Derivation pkix.AlgorithmIdentifier }](o, scheme.Parameters.FullBytes).Derivation
	}
	o.count(read[struct {
		Salt   asn1.RawValue
		Rounds int
	}](o, scheme.Parameters.FullBytes).Rounds)
}

func (o *outline) count(rounds int) {
	if o.rounds += min(max(rounds, 0), MaxRounds+1); o.rounds > MaxRounds {
		o.fail(errRounds)
	}
}

// holdsKey has the library decrypt a part behind a decoy key, since it refuses a
// second key before it spends anything on it.
func holdsKey(part typed, password string) bool {
	decoy, _ := x509.MarshalPKCS8PrivateKey(ed25519.PrivateKey(make([]byte, ed25519.PrivateKeySize))) // a known type
	parts := encode([]typed{wrap(oidData, encode(encode([]typed{wrap(oidKey, decoy)}))), part})
	return slices.ContainsFunc(spellings(password), func(spelling []byte) bool {
		probe := encode(pfx{Version: 3, Parts: wrap(oidData, encode(parts)), MAC: cheapMAC(parts, spelling)})
		_, _, _, err := pkcs12.DecodeChain(probe, password)
		return err != nil && strings.Contains(err.Error(), "exactly one key")
	})
}

// spellings returns the bytes that a password may stand for. The MAC decides.
func spellings(password string) [][]byte {
	var wide []byte
	for _, c := range password + "\x00" {
		wide = binary.BigEndian.AppendUint16(wide, uint16(c))
	}
	if password == "" {
		return [][]byte{wide, nil}
	}
	return [][]byte{wide}
}

// cheapMAC has one round and no salt: see appendix B.2 of RFC 7292.
func cheapMAC(message, password []byte) mac {
	const forMAC, block = 3, sha1.BlockSize
	input := bytes.Repeat([]byte{forMAC}, block)
	for i := 0; i < len(password) || i%block != 0; i++ {
		input = append(input, password[i%len(password)])
	}
	key := sha1.Sum(input)
	digest := hmac.New(sha1.New, key[:])
	digest.Write(message)
	return mac{Digest: keyed{pkix.AlgorithmIdentifier{Algorithm: oidSHA1}, digest.Sum(nil)}, Rounds: 1}
}

func wrap(kind asn1.ObjectIdentifier, der []byte) typed {
	return typed{kind, asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: der}}
}

func encode[T any](value T) []byte {
	der, _ := asn1.Marshal(value) // what was parsed encodes
	return der
}
