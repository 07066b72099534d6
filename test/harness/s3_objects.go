package harness

import "bytes"

// Put writes an object, as somebody other than the nodes might.
func (s *S3) Put(bucket, key string, content []byte) error {
	_, err := s.backend.PutObject(bucket, key, map[string]string{}, bytes.NewReader(content), int64(len(content)), nil)
	return err
}

// Delete removes an object.
func (s *S3) Delete(bucket, key string) error {
	_, err := s.backend.DeleteObject(bucket, key)
	return err
}
