package sandbox

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/crypto/blowfish" //nolint:staticcheck // bcrypt is defined on it
)

// These functions are random elsewhere. Here that would rewrite a Secret on each
// restart, so what they need of randomness follows from the Box's seed.

func bcrypt(t *Template, password string) (string, error) {
	t.box.salts++
	return t.box.bcrypt(":"+strconv.Itoa(t.box.salts), password)
}

func htpasswd(t *Template, user, password string, algorithm ...string) (string, error) {
	if strings.ContainsAny(user, ":\n") {
		return "", errors.New("the user's name holds a colon or a line break")
	}
	if len(algorithm) > 0 && algorithm[0] == "sha" {
		sum := sha1.Sum([]byte(password))
		return user + ":{SHA}" + base64.StdEncoding.EncodeToString(sum[:]), nil
	}
	hash, err := t.box.bcrypt(user, password)
	return user + ":" + hash, err
}

// bcrypt is written out because x/crypto's takes no salt. The salt must not
// follow from the password: it would be a fast hash of it, in plain sight.
func (b *Box) bcrypt(name, password string) (string, error) {
	const cost, maxPassword = 10, 72
	if len(password) > maxPassword {
		return "", fmt.Errorf("the password is longer than the %d bytes that bcrypt takes", maxPassword)
	}
	sum := sha256.Sum256([]byte("cistern.dev/bcrypt\x00" + b.seed + "\x00" + name))
	key, salt := append([]byte(password), 0), sum[:16]
	state, _ := blowfish.NewSaltedCipher(key, salt) // fails only for an empty key
	for range 1 << cost {
		blowfish.ExpandKey(key, state)
		blowfish.ExpandKey(salt, state)
	}
	text := []byte("OrpheanBeholderScryDoubt")
	for block := text; len(block) > 0; block = block[blowfish.BlockSize:] {
		for range 64 {
			state.Encrypt(block, block)
		}
	}
	encoding := base64.NewEncoding("./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789").WithPadding(base64.NoPadding)
	return fmt.Sprintf("$2a$%d$%s%s", cost, encoding.EncodeToString(salt), encoding.EncodeToString(text[:23])), nil
}

// encryptAES writes what sprig's decryptAES reads. Its IV is a keyed hash of the
// text, and so differs whenever the text does.
func encryptAES(t *Template, password, plaintext string) string {
	if plaintext == "" {
		return ""
	}
	key := make([]byte, 32)
	copy(key, password)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("cistern.dev/aes\x00" + t.box.seed + "\x00" + plaintext))
	padding := aes.BlockSize - len(plaintext)%aes.BlockSize
	message := append(append(mac.Sum(nil)[:aes.BlockSize], plaintext...), bytes.Repeat([]byte{byte(padding)}, padding)...)
	block, _ := aes.NewCipher(key) // the key's size is right
	cipher.NewCBCEncrypter(block, message[:aes.BlockSize]).CryptBlocks(message[aes.BlockSize:], message[aes.BlockSize:])
	return base64.StdEncoding.EncodeToString(message)
}
