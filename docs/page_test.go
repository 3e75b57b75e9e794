// Package docs holds the tests that keep the manual true.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// page is one Markdown file.
type page struct {
	path string
	// prose is the text outside the fences.
	prose   string
	samples []sample
}

// sample is one fenced block, whose code starts at that line of its page.
type sample struct {
	language, code string
	line           int
}

func readPages(t *testing.T) (pages []page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "../*.md", "../examples/*/*.md"} {
		paths, _ := filepath.Glob(pattern) // it fails only for a malformed pattern
		for _, path := range paths {
			pages = append(pages, readPage(t, path))
		}
	}
	return pages
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p := page{path: path}
	var open *sample
	for i, line := range strings.Split(string(text), "\n") {
		switch language, fence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case fence && open == nil:
			open = &sample{language: language, line: i + 2}
		case fence:
			p.samples, open = append(p.samples, *open), nil
		case open != nil:
			open.code += line + "\n"
		default:
			p.prose += line + "\n"
		}
	}
	if open != nil {
		t.Fatalf("%s:%d: the fence is never closed", path, open.line-1)
	}
	return p
}

// A sample under any other name would pass unchecked.
func TestFencesNameTheirLanguage(t *testing.T) {
	checked := []string{"go", "ts", "tsx"}
	others := []string{"text", "sh", "sql", "json", "yaml", "ini", "nginx", "dockerfile"}
	for _, p := range readPages(t) {
		for _, s := range p.samples {
			if !slices.Contains(checked, s.language) && !slices.Contains(others, s.language) {
				t.Errorf("%s:%d: the fence says %q; name one of %v, or of %v, which are not checked", p.path, s.line-1, s.language, checked, others)
			}
		}
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`) // but not to a URL
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func (p page) anchors() (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	code := regexp.MustCompile("`[^`]*`")
	for _, p := range readPages(t) {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(p.prose, ""), -1) {
			target, anchor := p.path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
				t.Errorf("%s: %s has no heading #%s", p.path, target, anchor)
			}
		}
	}
}
