#include "base/yaml_parser.hpp"

// Builds YamlNodes from yaml-cpp's events, and refuses what yaml-cpp would silently misread.
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "base/text.hpp"

namespace migrate {
namespace {

constexpr std::size_t kMaxYamlBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxValues = 400'000;
constexpr std::size_t kMaxAliasBytes = std::size_t{32} << 20;
constexpr std::string_view kTextTag = "tag:yaml.org,2002:str";

// Ends the parse from inside a handler.
struct Stop {
  Diagnostic why;
};

Place place_at(const Source& source, std::size_t offset) {
  const std::string_view before = std::string_view(source->text).substr(0, offset);
  return {source, static_cast<int>(std::count(before.begin(), before.end(), '\n')) + 1,
          static_cast<int>(before.size() - (before.rfind('\n') + 1)) + 1};
}

// yaml-cpp holds a whole [...] or {...} in memory before its first event, and takes one control character for the end.
void check_text(const Source& source) {
  if (source->text.size() > kMaxYamlBytes) {
    throw Stop{{{source}, fmt::format("a YAML file may hold at most {} MiB", kMaxYamlBytes >> 20), "Split it up."}};
  }
  std::size_t values = 0;
  for (const char& c : source->text) {
    const bool control = static_cast<unsigned char>(c) < 0x20 && c != '\n' && c != '\t';
    if (c == '[' || c == '{' || c == ',') ++values;
    if (!control && values <= kMaxValues) continue;
    const Place place = place_at(source, static_cast<std::size_t>(&c - source->text.data()));
    if (control) throw Stop{{place, "a control character is not allowed in YAML", "Delete it."}};
    throw Stop{{place, fmt::format("more than {} values in one file", kMaxValues), "Split it up."}};
  }
}

// The length of the quoted scalar that `text` starts with, or npos.
std::size_t quoted_length(std::string_view text) {
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[0] == '"' ? text[at] == '\\' : text.substr(at, 2) == "''") {
      ++at;
    } else if (text[at] == text[0]) {
      return at + 1;
    }
  }
  return std::string_view::npos;
}

std::string syntax_hint(const Source& source, const YAML::Mark& mark) {
  const std::vector<std::string_view> lines = split_lines(source->text);
  const auto index = static_cast<std::size_t>(mark.line);
  const std::string_view line = index < lines.size() ? lines[index] : "";
  if (contains(line.substr(0, line.find_first_not_of(" \t")), "\t")) return "Indent with spaces, not tabs.";
  if (contains(line, "${{")) return "Inside { } or [ ], put ${{ ... }} in quotes.";
  if (contains(line, "\u00a0")) return "The line holds a no-break space; type a plain one.";
  return "Check the indentation. Put text in quotes, or under '|', when it holds ': ' or starts with punctuation.";
}

class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(Source source, Diagnostics& diagnostics, YamlDialect dialect)
      : source_(std::move(source)), diagnostics_(diagnostics), ansible_(dialect == YamlDialect::ansible) {}

  YamlNode root;

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (documents_++ == 0) return;
    for (const std::string_view line : split_lines(written_at(mark))) {
      const std::string_view content = trim(line.substr(0, line.find('#')));
      if (content.empty() || content == "---" || content == "...") continue;
      throw Stop{{place_of(mark), "more text after the end of the YAML document",
                  "A file holds one document. Check the indentation, and remove any '---' between its parts."}};
    }
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({.place = place_of(mark)}, anchor); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Stop{{place_of(mark), "this alias is inside the value that it names", ""}};
    charge(found->second, open_.size(), place_of(mark));
    YamlNode copy = found->second;
    copy.place = place_of(mark);
    add(std::move(copy), YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node{.type = Value::Type::text, .text = value, .place = place_of(mark)};
    const std::string_view written = past_properties(mark, tag);
    if (tag == "?") {
      check_comment(written, node);
      if (const std::size_t colon = value.find(":\u00a0"); colon < value.find(' ')) {
        throw Stop{{node.place, "a no-break space follows this key's colon", "Type a plain space."}};
      }
      if (!expects_key()) infer_type(node);
    } else if (written.starts_with('"') || written.starts_with('\'')) {
      check_quotes(written, node.place);
    }
    if (value.find('\0') != std::string::npos) diagnostics_.error(node.place, "text cannot hold a NUL character");
    // In the form that Ansible gives it in JSON, so that it is not taken for a template.
    if (ansible_ && tag == "!unsafe" && contains(value, "{{") && !expects_key()) {
      node.key = "__ansible_unsafe";
      node = {.type = Value::Type::map, .children = {node}, .place = node.place};
    }
    merge_next_ = tag == "?" && value == "<<" && expects_key();
    add(std::move(node), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(Value::Type::list, mark, tag, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(Value::Type::map, mark, tag, anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool block = false;
    std::optional<YamlNode> key;
    bool merging = false;  // the key is <<
    std::vector<YamlNode> merged;
    std::map<std::string, std::size_t> positions;
  };

  Place place_of(const YAML::Mark& mark) const { return {source_, mark.line + 1, mark.column + 1}; }
  std::string_view written_at(const YAML::Mark& mark) const {
    return std::string_view(source_->text).substr(std::min(static_cast<std::size_t>(mark.pos), source_->text.size()));
  }
  bool expects_key() const { return !open_.empty() && open_.back().node.is_map() && !open_.back().key; }

  // yaml-cpp gives `! grep` the tag of a quoted scalar, so only the text shows that a '!' was dropped.
  std::string_view past_properties(const YAML::Mark& mark, const std::string& tag) {
    std::string_view written = written_at(mark);
    while (written.starts_with('&') || written.starts_with('!')) {
      const bool allowed = tag == kTextTag || (ansible_ && tag != "!");
      if (written[0] == '!' && !allowed) {
        diagnostics_.error(place_of(mark), "YAML reads a leading '!' as a tag, and would drop it",
                           "Put the whole value in quotes, or under '|'.");
      }
      written.remove_prefix(std::min(written.find_first_of(" \t\n,]}"), written.size()));
      written.remove_prefix(std::min(written.find_first_not_of(" \t\n"), written.size()));
    }
    return written;
  }

  // A quote that is left open runs to the end of the file, or swallows keys up to the next quote.
  void check_quotes(std::string_view written, const Place& place) const {
    const std::size_t length = quoted_length(written);
    bool closed = length != std::string_view::npos;
    if (closed && !ansible_ && !open_.empty() && open_.back().block) {
      const Open& parent = open_.back();
      const int column = parent.node.is_list() ? parent.node.place.column : parent.key ? parent.key->place.column : 0;
      const std::vector<std::string_view> lines = split(written.substr(0, length), '\n');
      closed = std::all_of(lines.begin() + 1, lines.end(), [&](std::string_view line) {
        return line.size() == line.find_first_not_of(' ') + 1 ||
               line.find_first_not_of(' ') >= static_cast<std::size_t>(column);
      });
    }
    if (!closed) throw Stop{{place, "this quote is never closed", "Close it, or indent the lines that continue it."}};
  }

  // In `run: echo "a # b"` the command ends at the #.
  void check_comment(std::string_view written, const YamlNode& node) {
    if (ansible_ || node.text.find_first_of("\"'") == std::string::npos || !written.starts_with(node.text)) return;
    written.remove_prefix(node.text.size());
    const std::string_view comment = trim(written.substr(0, written.find('\n')));
    const auto odd = [](std::string_view text, char quote) { return std::count(text.begin(), text.end(), quote) % 2; };
    if (comment.starts_with('#') &&
        ((odd(node.text, '"') && odd(comment, '"')) || (odd(node.text, '\'') && odd(comment, '\'')))) {
      diagnostics_.error(node.place, "YAML reads ' #' as the start of a comment, even between these quotes",
                         "Put the whole value under '|'.");
    }
  }

  void infer_type(YamlNode& node) const {
    if (ansible_ && !contains(node.text, " ")) {
      if (contains(" yes Yes YES on On ON True TRUE ", " " + node.text + " ")) node.text = "true";
      if (contains(" no No NO off Off OFF False FALSE ", " " + node.text + " ")) node.text = "false";
    }
    node.type = node.text == "true" || node.text == "false" ? Value::Type::boolean : number_or_text(node.text).type();
  }

  void charge(const YamlNode& node, std::size_t depth, const Place& place) {
    check_depth(depth, place);
    alias_bytes_ += sizeof node + node.text.size() + node.key.size();
    if (alias_bytes_ > kMaxAliasBytes) {
      throw Stop{{place, fmt::format("aliases expand to more than {} MiB", kMaxAliasBytes >> 20), ""}};
    }
    for (const YamlNode& child : node.children) charge(child, depth + 1, place);
  }

  static void check_depth(std::size_t depth, const Place& place) {
    if (depth > kMaxNesting) throw Stop{{place, fmt::format("values are nested more than {} deep", kMaxNesting), ""}};
  }

  void open(Value::Type type, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
            YAML::EmitterStyle::value style) {
    const bool block = style != YAML::EmitterStyle::Flow;
    // A block's mark is also that of its first key, whose tag is not the block's.
    if (!block || tag != "?") past_properties(mark, tag);
    check_depth(open_.size() + 1, place_of(mark));
    Open opened{.node = {.type = type, .place = place_of(mark)}, .anchor = anchor, .block = block};
    if (block && (anchor != YAML::NullAnchor || tag != "?")) opened.block = type == Value::Type::map;
    open_.push_back(std::move(opened));
  }

  // Written keys come before merged ones, and an earlier merged map before a later.
  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    for (YamlNode& source : closed.merged) {
      if (!source.is_map()) diagnostics_.error(source.place, "'<<' takes a map or a list of maps");
      for (YamlNode& entry : source.children) {
        if (source.is_map() && closed.positions.emplace(entry.key, 0).second) {
          closed.node.children.push_back(std::move(entry));
        }
      }
    }
    add(std::move(closed.node), closed.anchor);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    if (++values_ > kMaxValues)
      throw Stop{{node.place, fmt::format("more than {} values in one file", kMaxValues), ""}};
    if (anchor != YAML::NullAnchor) {
      charge(node, 0, node.place);
      anchors_[anchor] = node;
    }
    const bool merging = std::exchange(merge_next_, false);
    if (open_.empty()) {
      if (documents_ == 1) root = std::move(node);
    } else if (open_.back().node.is_list()) {
      node.key.clear();
      open_.back().node.children.push_back(std::move(node));
    } else if (open_.back().key) {
      add_entry(open_.back(), std::move(node));
    } else if (node.is_scalar()) {
      open_.back().key = std::move(node);
      open_.back().merging = merging;
    } else {
      throw Stop{{node.place, "a key must be a word",
                  node.is_map() ? "Unquoted {{ x }} is a map. A reference is written \"${{ vars.x }}\"."
                                : "Put text that starts with punctuation in quotes."}};
    }
  }

  void add_entry(Open& map, YamlNode node) {
    node.key = std::move(map.key->text);
    node.key_place = std::exchange(map.key, std::nullopt)->place;
    if (node.is_null()) node.place = node.key_place;  // yaml-cpp points at whatever comes next
    if (map.merging) {
      if (!node.is_list()) return map.merged.push_back(std::move(node));
      for (YamlNode& item : node.children) map.merged.push_back(std::move(item));
      return;
    }
    const auto [position, fresh] = map.positions.emplace(node.key, map.node.children.size());
    if (fresh) return map.node.children.push_back(std::move(node));
    YamlNode& first = map.node.children[position->second];
    if (ansible_) {
      first = std::move(node);
    } else {
      diagnostics_.error(
          node.key_place, fmt::format("duplicate key '{}'", node.key),
          fmt::format("It is also on line {}. Keep one, or check for a missing '- '.", first.key_place.line));
    }
  }

  Source source_;
  Diagnostics& diagnostics_;
  bool ansible_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  int documents_ = 0;
  bool merge_next_ = false;
  std::size_t values_ = 0;
  std::size_t alias_bytes_ = 0;
};

}  // namespace

std::optional<YamlNode> parse_yaml(const Source& source, Diagnostics& diagnostics, YamlDialect dialect) {
  try {
    check_text(source);
    std::istringstream input(source->text);
    YAML::Parser parser(input);
    TreeBuilder builder(source, diagnostics, dialect);
    builder.root.place = {source};
    // The second call finds what follows the document. A loop might never end.
    if (parser.HandleNextDocument(builder)) parser.HandleNextDocument(builder);
    return std::move(builder.root);
  } catch (const Stop& stop) {
    diagnostics.error(stop.why.place, stop.why.message, stop.why.hint);
  } catch (const YAML::Exception& error) {
    diagnostics.error({source, error.mark.line + 1, error.mark.column + 1}, "invalid YAML: " + error.msg,
                      syntax_hint(source, error.mark));
  }
  return std::nullopt;
}

std::optional<YamlNode> read_yaml(const std::string& path, const Place& named_at, Diagnostics& diagnostics,
                                  YamlDialect dialect) {
  const Source source = read_source(path, named_at, diagnostics);
  return source ? parse_yaml(source, diagnostics, dialect) : std::nullopt;
}

}  // namespace migrate
