#include "steps/gpu/smi_fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"

namespace migrate::steps::gpu {
namespace {

constexpr std::size_t kDeepest = 6;

void add_elements(pugi::xml_node parent, const std::string& prefix, std::size_t depth, SmiFields& fields) {
  for (const auto child : parent.children()) {
    if (child.type() != pugi::node_element) continue;
    const auto path = prefix + to_lower(child.name());
    fields.try_emplace(path, trim(child.child_value()));
    if (depth > 1) add_elements(child, path + "/", depth - 1, fields);
  }
}

Result<SmiDocument> read_xml(std::string_view output) {
  constexpr std::string_view kClose = "</nvidia_smi_log>";
  const auto end = output.find(kClose);
  if (end == std::string_view::npos)
    return Error{"the XML of nvidia-smi is cut off, at: " + first_line(split_lines(trim(output)).back())};
  pugi::xml_document xml;
  const auto parsed = xml.load_buffer(output.data(), end + kClose.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!parsed) return Error{fmt::format("the XML of nvidia-smi is damaged: {}", parsed.description())};
  SmiDocument document;
  const auto root = xml.child("nvidia_smi_log");
  add_elements(root, "", 1, document.head);
  for (const auto gpu : root.children("gpu")) {
    auto& fields = document.gpus.emplace_back();
    fields["id"] = gpu.attribute("id").value();
    add_elements(gpu, "", kDeepest, fields);
  }
  return document;
}

std::string field_name(std::string_view label) {
  auto name = to_lower(trim(label));
  std::ranges::replace(name, ' ', '_');
  return name;
}

// Follows the indentation within one GPU's block.
class Outline {
 public:
  void add(std::string_view line, SmiFields& fields) {
    const auto indent = line.find_first_not_of(" \t");
    while (!open_.empty() && (open_.back().first >= indent || open_.size() >= kDeepest)) open_.pop_back();
    const auto colon = line.find(':');
    auto path = (open_.empty() ? "" : open_.back().second + "/") + field_name(line.substr(0, colon));
    fields.try_emplace(path, colon == std::string_view::npos ? "" : trim(line.substr(colon + 1)));
    open_.emplace_back(indent, std::move(path));
  }

 private:
  std::vector<std::pair<std::size_t, std::string>> open_;
};

Result<SmiDocument> read_text(std::string_view output) {
  static const Pattern gpu_heading(R"(\AGPU ([[:xdigit:]]+:[[:xdigit:]:.]+)\s*\z)");
  SmiDocument document;
  Outline outline;
  for (const auto line : split_lines(output)) {
    if (trim(line).empty()) continue;
    if (const auto heading = gpu_heading.search(line)) {
      document.gpus.emplace_back()["id"] = (*heading)[1];
      outline = {};
    } else if (document.gpus.empty()) {
      Outline().add(line, document.head);
    } else if (line.front() == ' ' || line.front() == '\t') {
      outline.add(line, document.gpus.back());
    } else {
      break;
    }
  }
  // The text has no last line of its own. Only the count, and the last field of a block, show that it is whole.
  const auto attached = document.head["attached_gpus"];
  if (attached != std::to_string(document.gpus.size()))
    return Error{fmt::format("the output of nvidia-smi is cut off: it describes {} of {} attached",
                             count_of(document.gpus.size(), "GPU"), attached.empty() ? "those" : printable(attached))};
  if (!document.gpus.empty() && !document.gpus.back().contains("processes") &&
      !document.gpus.back().contains("compute_processes"))
    return Error{"the output of nvidia-smi is cut off within its last GPU, or was limited by -d"};
  return document;
}

}  // namespace

Result<SmiDocument> read_smi_fields(std::string_view output) {
  if (trim(output).empty()) return Error{"nvidia-smi printed nothing"};
  if (const auto start = output.find("<nvidia_smi_log"); start != std::string_view::npos)
    return read_xml(output.substr(start));
  if (const auto start = output.find("NVSMI LOG"); start != std::string_view::npos)
    return read_text(output.substr(start));
  if (trim(output).starts_with("<?xml")) return Error{"the XML of nvidia-smi is cut off before its first element"};
  return Error{"expected the output of `nvidia-smi -q -x`, and got: " + first_line(output)};
}

}  // namespace migrate::steps::gpu
