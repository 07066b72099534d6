package settings

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 20*time.Second, 20*time.Millisecond)
}

func TestASecretFileIsTidiedAndFollowed(t *testing.T) {
	t.Parallel()
	const next, alternate = "the-next-secret-in-line", "an-alternate-secret"
	path := write(t, "\uFEFF"+goodSecret+" \r\n\r\n  "+next+"\r\n")
	got, err := Load(node(env{nameSecret: "", nameSecretFile: path, nameAlternateSecret: alternate}).lookup)
	require.NoError(t, err)
	secrets, err := got.Peer.Secrets.Current()
	require.NoError(t, err)
	assert.Equal(t, []string{goodSecret, next, alternate}, secrets)

	require.NoError(t, os.Rename(write(t, next), path))
	eventually(t, func() bool {
		secrets, _ = got.Peer.Secrets.Current()
		return slices.Equal(secrets, []string{next, alternate})
	})

	require.NoError(t, os.Rename(write(t, "short"), path))
	eventually(t, func() bool {
		secrets, err = got.Peer.Secrets.Current()
		return err != nil
	})
	assert.Equal(t, []string{next, alternate}, secrets, "a bad file replaced good secrets")
}

func TestASecretFileMayEndItsLinesInAnyWay(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		secrets, err := parseSecrets(goodSecret + end + "the-next-secret-in-line" + end)
		require.NoError(t, err)
		assert.Equal(t, []string{goodSecret, "the-next-secret-in-line"}, secrets)
	}
}

func TestABadSecretFileIsNamedAndNotShown(t *testing.T) {
	for path, says := range map[string]string{
		write(t, "\r\n"): "holds 0 secrets",
		write(t, "# hunter2 is the old secret\n"+goodSecret): "line 1 starts with #",
		write(t, nameSecret+"=hunter2"):                      "line 1 sets a variable",
		write(t, goodSecret+"\nhunter2"):                     "line 2",
		write(t, "\xff\xfeh\x00u\x00"+goodSecret):            "UTF-8",
		write(t, strings.Repeat(goodSecret+"\n", 9)):         "holds 9 secrets",
		write(t, strings.Repeat("x", 2<<20)):                 "larger than",
		t.TempDir():                                          "not a regular file",
		goodSecret:                                           "no such file",
	} {
		_, err := Load(node(env{nameSecret: "", nameSecretFile: path}).lookup)
		require.ErrorContains(t, err, nameSecretFile)
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func writeCertificate(t *testing.T, name string) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{name}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))),
		write(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestARenewedCertificateIsTakenOnlyWithItsKey(t *testing.T) {
	t.Parallel()
	certFile, keyFile := writeCertificate(t, "old.test")
	got, err := Load(node(env{nameCertFile: certFile, nameKeyFile: keyFile, nameCAFile: certFile, nameMutual: "on"}).lookup)
	require.NoError(t, err)
	assert.True(t, got.Peer.TLS.Mutual)
	assert.NotNil(t, got.Peer.TLS.Authorities)
	serves := func(name string, complaining bool) func() bool {
		return func() bool {
			certificate, err := got.Peer.TLS.Certificate()
			return certificate.Leaf.DNSNames[0] == name && (err != nil) == complaining
		}
	}

	newCert, newKey := writeCertificate(t, "new.test")
	require.NoError(t, os.Rename(newCert, certFile))
	eventually(t, serves("old.test", true))
	require.NoError(t, os.Rename(newKey, keyFile))
	eventually(t, serves("new.test", false))
}
