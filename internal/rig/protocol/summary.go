package protocol

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxSummary = 256
	maskedID   = ":id"
	otherVerb  = "other"
)

// printable makes any text fit to be a summary.
func printable(text string) string {
	// Map also replaces what is not UTF-8.
	text = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			return utf8.RuneError
		}
		return r
	}, text)
	if len(text) <= maxSummary {
		return text
	}
	end := maxSummary
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return strings.Clone(text[:end])
}

// maskIDs masks the segments of a path or subject that differ from one call to the next.
func maskIDs(name, separator string) string {
	segments := strings.Split(name, separator)
	for i, segment := range segments {
		// A path's parameters may hold a session, and its custom method, as in /jobs/17:cancel, is no part of an ID.
		segment, _, _ = strings.Cut(segment, ";")
		switch id, method, found := strings.Cut(segment, ":"); {
		case !isID(segment):
			segments[i] = segment
		case found && isID(id) && !isID(method) && !strings.Contains(id, "@"):
			segments[i] = maskedID + ":" + method
		default:
			segments[i] = maskedID
		}
	}
	return strings.Join(segments, separator)
}

var (
	version = regexp.MustCompile(`^[vV]\d{1,2}(\.\d{1,2})?((alpha|beta)\d?)?$`)
	// Nothing in its shape tells oauth2 from order2, so the names with digits that are kept are listed.
	namesWithDigits = newWords(`2fa 3ds a2a b2b b2c base64 e2e ec2 fido2 h2 h2c http2 i18n ipv4 ipv6 k8s l10n log4j m3u8 md5
		mp3 mp4 oauth1 oauth2 p2p s3 saml2 sha1 sha256 sha512 u2f utf8 web3 woff2 x509`)
)

func isID(segment string) bool {
	if strings.Contains(segment, "@") {
		return true
	}
	if version.MatchString(segment) {
		return false
	}
	for word := range strings.FieldsFuncSeq(segment, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if strings.ContainsFunc(word, unicode.IsDigit) {
			if !version.MatchString(word) && !namesWithDigits.has(strings.ToLower(word)) {
				return true
			}
		} else if looksRandom(word) {
			return true
		}
	}
	return false
}

// looksRandom recognises the token that happens to have no digit.
func looksRandom(word string) bool {
	capitals := 0
	for _, r := range word {
		if unicode.IsUpper(r) {
			capitals++
		}
	}
	switch n := len(word); {
	case n >= 8 && strings.Trim(word, "abcdefABCDEF") == "":
		return true
	case capitals == 0 || capitals == n:
		return n >= 24
	default:
		return n >= 12 && 3*capitals > n
	}
}

// words is a closed list, in sorted order.
type words []string

func newWords(list string) words { return slices.Sorted(strings.FieldsSeq(list)) }

func (w words) has(word string) bool {
	_, found := slices.BinarySearch(w, word)
	return found
}

// verb is the word if the list has it, and otherwise a constant, so that no verb is the application's own text.
func (w words) verb(word string) string {
	if i, found := slices.BinarySearch(w, word); found {
		return w[i]
	}
	return otherVerb
}

// begunBy is maybe if some word begins with first.
func (w words) begunBy(first []byte) match {
	if i, _ := slices.BinarySearch(w, string(first)); i < len(w) && strings.HasPrefix(w[i], string(first)) {
		return maybe
	}
	return no
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
func isSpace(b byte) bool  { return b == ' ' || '\t' <= b && b <= '\r' }
