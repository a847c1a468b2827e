package policy

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"countersign/internal/api/spell"
	"countersign/internal/rules/masking"
)

// Changes says in sentences how next differs from old, which may be nil.
// Comments and layout make no difference, and no secret and no header's or variable's value is given.
func Changes(old, next *Policy) []string {
	var sentences []string
	before, after := old.items(), next.items()
	earlier, later := byTitle(before), byTitle(after)
	for _, now := range after {
		if was, ok := earlier[now.title]; ok {
			sentences = append(sentences, now.changesFrom(was)...)
		} else {
			sentences = append(sentences, "Adds "+now.title+".")
		}
	}
	for _, was := range before {
		if _, ok := later[was.title]; !ok {
			sentences = append(sentences, "Removes "+was.title+".")
		}
	}
	if !slices.Equal(entryOrder(before, later), entryOrder(after, earlier)) {
		sentences = append(sentences, "Reorders the tool entries, of which the first that matches counts.")
	}
	secrets := slices.Concat(old.secrets(), next.secrets())
	for i, sentence := range sentences {
		sentences[i] = spell.Out(hideAll(sentence, secrets))
	}
	return sentences
}

// item is one member, agent, entry or the like, as its dotted keys and their values.
type item struct {
	title   string
	ordered bool
	values  map[string]string
}

func (p *Policy) items() []item {
	if p == nil {
		return nil
	}
	var items []item
	seen := map[string]int{}
	add := func(title string, file any) *item {
		seen[title]++
		if seen[title] > 1 {
			title += fmt.Sprintf(" (number %d)", seen[title])
		}
		items = append(items, item{title: title, values: map[string]string{}})
		items[len(items)-1].describe("", reflect.ValueOf(file))
		return &items[len(items)-1]
	}
	add("the workspace "+p.Workspace, workspaceFile{Retention: p.file.Retention})
	for i, f := range p.file.Members {
		f.Email, f.Role = text{}, text{string(p.Members[i].Role), f.Line}
		add("the member "+p.Members[i].Email, f)
	}
	for _, f := range p.file.Groups {
		add("the group "+f.Name.Value, f)
	}
	for i, f := range p.file.Agents {
		if manifest := p.Agents[i].Manifest; manifest != nil {
			f.Manifest.Value += " with digest " + manifest.Digest[:12]
		}
		add("the agent "+f.Name.Value, f)
	}
	for _, f := range p.file.Servers {
		add("the server "+f.Name.Value, f)
	}
	for _, f := range p.file.Tools {
		add("the tool entry "+strings.Join(valuesOf(f.Name), ", "), f).ordered = true
	}
	for _, f := range p.file.Rules {
		add("the rule "+f.Name.Value, f)
	}
	for i, f := range p.file.Notices {
		add("the notice channel "+p.Notices[i].Name, f)
	}
	return items
}

func byTitle(items []item) map[string]item {
	titled := make(map[string]item, len(items))
	for _, it := range items {
		titled[it.title] = it
	}
	return titled
}

// entryOrder lists the tool entries that the other version has too.
func entryOrder(items []item, other map[string]item) (titles []string) {
	for _, it := range items {
		if other[it.title].ordered {
			titles = append(titles, it.title)
		}
	}
	return titles
}

func (it *item) describe(name string, value reflect.Value) {
	if written, ok := reflect.TypeAssert[interface{ set() bool }](value); ok {
		if written.set() {
			it.describeField(name, value.FieldByName("Value").Interface())
		}
		return
	}
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			it.describe(name, value.Elem())
		}
	case reflect.Slice:
		for i := range value.Len() {
			it.describe(name+"."+strconv.Itoa(i+1), value.Index(i))
		}
	default:
		for _, k := range keysOf(value.Type()) {
			it.describe(strings.TrimPrefix(name+"."+k.name, "."), value.FieldByIndex(k.Index))
		}
	}
}

func (it *item) describeField(name string, value any) {
	switch value := value.(type) {
	case string:
		it.values[name] = strconv.Quote(value)
	case time.Duration:
		it.values[name] = FormatDuration(value)
	case byteSize:
		it.values[name] = humanize.Comma(int64(value)) + " bytes"
	case []text:
		if len(value) > 0 {
			it.values[name] = "[" + strings.Join(valuesOf(texts{Value: value}), ", ") + "]"
		}
	case map[string]text:
		for key, setting := range value {
			it.values[name+"."+key] = withheld + setting.Value
		}
	case []pair:
		for _, each := range value {
			it.values[name+"."+each.name.Value] = strconv.Quote(each.value.Value)
		}
	case *yaml.Node:
		raw, _ := new(compiler).shape(value, nil).fill(nil) // it has no template that could fail
		it.values[name] = string(raw)
	default:
		it.values[name] = fmt.Sprint(value)
	}
}

// withheld marks a value that is compared but never printed.
const withheld = "\x00"

func (it *item) changesFrom(was item) (sentences []string) {
	for _, name := range sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(was.values)), maps.Keys(it.values))) {
		switch from, to := was.values[name], it.values[name]; {
		case from == to:
		case to == "":
			sentences = append(sentences, fmt.Sprintf("Removes %s from %s.", name, it.title))
		case strings.HasPrefix(to, withheld):
			sentences = append(sentences, fmt.Sprintf("Sets %s of %s to a new value.", name, it.title))
		case from == "":
			sentences = append(sentences, fmt.Sprintf("Sets %s of %s to %s.", name, it.title, to))
		default:
			sentences = append(sentences, fmt.Sprintf("Changes %s of %s from %s to %s.", name, it.title, from, to))
		}
	}
	return sentences
}

var (
	serverChange = regexp.MustCompile(`^(?:Sets|Changes) (url|a2a|command) of the server \S+ (?:from|to) `)
	quotedValue  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// HideSecretsOfChange masks a sentence of Changes that the log has kept, which may quote a secret in a server's address or command.
func HideSecretsOfChange(sentence string) string {
	start := serverChange.FindStringSubmatch(sentence)
	if start == nil {
		return masking.HideSecrets(sentence)
	}
	values := sentence[len(start[0]):]
	if start[1] == "command" {
		return start[0] + hideInCommands(values)
	}
	return start[0] + quotedValue.ReplaceAllStringFunc(values, func(quoted string) string {
		address, _ := strconv.Unquote(quoted)
		return strconv.Quote(masking.HideSecrets(hideAll(address, valuesOfSecrets(secretsInURL(text{Value: address})))))
	})
}

// hideInCommands reads "[a, b]." or "[a, b] to [c, d].".
func hideInCommands(lists string) string {
	var secrets []writtenSecret
	for list := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(lists, "["), "]."), "] to [") {
		var words []text
		for word := range strings.SplitSeq(list, ", ") {
			words = append(words, text{Value: word})
		}
		secrets = append(secrets, secretsInCommand(words)...)
	}
	return hideAll(lists, valuesOfSecrets(secrets))
}
