package stores

import (
	"bytes"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"filippo.io/age"
	"github.com/klauspost/compress/s2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/droverdb/drover/entities/fault"
)

// key names, compresses and encrypts what goes to a store. The zero key does not encrypt.
type key struct {
	id        string
	identity  age.Identity
	recipient age.Recipient
	// secret keeps a digest from telling a reader of the store what it stands for.
	secret []byte
}

// keyring writes with its first key, and reads with all.
type keyring []key

// readKeys repeats no line of the file in an error.
func readKeys(path string) (keys keyring, _ error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		// The setting may hold the key itself by mistake.
		return nil, fmt.Errorf("open the key file: %w", errors.Unwrap(err))
	}
	defer file.Close()
	content, err := readAtMost(file, maxEntryBytes)
	if err != nil {
		return nil, fmt.Errorf("read the key file: %w", err)
	}
	if len(content) > maxEntryBytes {
		return nil, fmt.Errorf("key file %s has more than %d bytes", path, maxEntryBytes)
	}
	// Windows tools add a byte-order mark, and PowerShell's > writes UTF-16.
	if content, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content); err != nil {
		return nil, fmt.Errorf("key file %s is not text", path)
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "").Replace(string(content)), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		k, ok := parseKey(line)
		if !ok {
			return nil, fmt.Errorf("line %d of key file %s is not an age identity, which starts with AGE-SECRET-KEY-", i+1, path)
		}
		keys = append(keys, k)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("key file %s has no age identity: make one with age-keygen", path)
	}
	return keys, nil
}

func parseKey(line string) (k key, ok bool) {
	if classic, err := age.ParseX25519Identity(line); err == nil {
		k.identity, k.recipient, line = classic, classic.Recipient(), classic.String()
	} else if hybrid, err := age.ParseHybridIdentity(line); err == nil {
		k.identity, k.recipient, line = hybrid, hybrid.Recipient(), hybrid.String()
	} else {
		return k, false
	}
	const secretBytes, idBytes = 32, 8
	derived, err := hkdf.Key(sha256.New, []byte(line), nil, "drover store 1", secretBytes+idBytes)
	if err != nil {
		return k, false
	}
	k.secret, k.id = derived[:secretBytes], hex.EncodeToString(derived[secretBytes:])
	return k, true
}

func (r keyring) writing() key {
	if len(r) == 0 {
		return key{}
	}
	return r[0]
}

func (r keyring) reading(id string) (key, error) {
	switch i := slices.IndexFunc(r, func(k key) bool { return k.id == id }); {
	case id == "":
		return key{}, nil
	case i >= 0:
		return r[i], nil
	case len(r) == 0:
		return key{}, fault.Permanent.Errorf("it is encrypted, and this node has no key: set DROVER_STORE_KEY_FILE")
	}
	return key{}, fault.Permanent.Errorf("it is encrypted with a key that this node's DROVER_STORE_KEY_FILE does not have")
}

func (k key) digest(content []byte) string {
	if k.id == "" {
		return plainDigest(content)
	}
	mac := hmac.New(sha256.New, k.secret)
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil))
}

// scratch is memory that one goroutine uses for one object after another.
type scratch struct {
	plain, compressed []byte
	stored, decrypted bytes.Buffer
}

// seal returns content as a store keeps it. The result lies in s.
func (k key) seal(content []byte, s *scratch) ([]byte, error) {
	s.compressed = s2.Encode(s.compressed[:cap(s.compressed)], content)
	if k.id == "" {
		return s.compressed, nil
	}
	s.stored.Reset()
	s.stored.Grow(int(sealedLimit(int64(len(s.compressed)))))
	encrypting, err := age.Encrypt(&s.stored, k.recipient)
	if err != nil {
		return nil, err
	}
	_, err = encrypting.Write(s.compressed)
	err = errors.Join(err, encrypting.Close())
	return s.stored.Bytes(), err
}

// sealedLimit is more than seal makes of so many bytes.
func sealedLimit(size int64) int64 { return size + size/512 + 8<<10 }

// unseal returns the content of s.stored if it has this digest. The result lies in s.
func (k key) unseal(s *scratch, digest string, limit int) ([]byte, error) {
	compressed := s.stored.Bytes()
	if k.id != "" {
		s.decrypted.Reset()
		s.decrypted.Grow(len(compressed) + bytes.MinRead)
		decrypting, err := age.Decrypt(&s.stored, k.identity)
		if err == nil {
			_, err = s.decrypted.ReadFrom(decrypting)
		}
		if err != nil {
			return nil, errors.New("cannot be decrypted")
		}
		compressed = s.decrypted.Bytes()
	}
	if size, err := s2.DecodedLen(compressed); err == nil && size <= limit {
		if content, err := s2.Decode(s.plain[:cap(s.plain)], compressed); err == nil && k.digest(content) == digest {
			s.plain = content
			return content, nil
		}
	}
	return nil, errors.New("is not what was written")
}
