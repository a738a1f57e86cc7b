#include "inventory/load.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/records.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "inventory/ansible_config.hpp"
#include "inventory/asset_list.hpp"
#include "inventory/builder.hpp"
#include "inventory/ini.hpp"
#include "inventory/slurm.hpp"
#include "inventory/tree.hpp"

namespace migrate {
namespace {

constexpr int kMaxFolderDepth = 8;

std::string extension_of(std::string_view path) { return to_lower(std::filesystem::path(path).extension().string()); }

bool is_tree_extension(const std::string& extension) {
  return extension == ".yml" || extension == ".yaml" || extension == ".json";
}

// The extension tells the format, or else the text does.
void read_file(const Source& source, InventoryBuilder& builder) {
  static const Pattern slurm_line(R"((?i)^[ \t]*(NodeName|PartitionName|SlurmctldHost|ControlMachine)[ \t]*=)");
  static const Pattern section_line(R"(^\[.*\])");
  static const Pattern tree_start(R"(\A(\s*#.*\n)*\s*(---|\{|[\w.-]+:[ \t]*(#.*)?$))");
  const std::string extension = extension_of(source->path);
  const std::string& text = source->text;
  if (is_vault_text(text) || (text.starts_with("#!") && extension != ".ini" && !is_tree_extension(extension))) {
    builder.diagnostics().error({source, 1}, "only Ansible can read an inventory that is a program or is encrypted",
                                "Save the output of 'ansible-inventory --list' as a .json file, and name that.");
  } else if (extension == ".csv" || extension == ".tsv" || is_list_of_records(text)) {
    read_asset_list(source, builder);
  } else if (is_tree_extension(extension) || tree_start.found_in(text)) {
    read_tree_inventory(source, builder);
  } else if (source->path.ends_with("slurm.conf") || (slurm_line.found_in(text) && !section_line.found_in(text))) {
    read_slurm_inventory(source, builder);
  } else {
    read_ini_inventory(source, builder);
  }
}

void read_path(const std::string& path, const Place& named_at, InventoryBuilder& builder, int depth) {
  static const std::set<std::string> passed_over{"group_vars", "host_vars", "vars_plugins", ".orig", ".bak", ".cfg",
                                                 ".retry",     ".md",       ".txt",         ".rst",  ".swp", ".pyc"};
  if (!is_folder(path) || depth == kMaxFolderDepth) {
    if (const Source source = read_source(path, named_at, builder.diagnostics())) read_file(source, builder);
    return;
  }
  for (const std::string& name : names_in_folder(path)) {
    if (passed_over.contains(name) || passed_over.contains(extension_of(name))) continue;
    read_path(path + "/" + name, named_at, builder, depth + 1);
  }
}

// Reads group_vars/NAME and host_vars/NAME: a file, with or without an extension, or a folder of files.
class VariableFolders {
 public:
  VariableFolders(std::string base, InventoryBuilder& builder)
      : base_(std::move(base)), builder_(builder), diagnostics_(builder.diagnostics()) {}

  Value::Map operator()(std::string_view folder, const std::string& name) {
    const std::string path = base_ + std::string(folder);
    const auto [listing, fresh] = listings_.try_emplace(path);
    if (fresh) listing->second = names_in_folder(path);
    Value::Map variables;
    for (const char* extension : {"", ".yml", ".yaml", ".json"}) {
      if (!std::binary_search(listing->second.begin(), listing->second.end(), name + extension)) continue;
      read(path + "/" + name + extension, variables, 0);
      break;
    }
    return variables;
  }

 private:
  void read(const std::string& path, Value::Map& variables, int depth) {
    if (is_folder(path) && depth < kMaxFolderDepth) {
      for (const std::string& name : names_in_folder(path)) {
        const std::string extension = extension_of(name);
        if (extension.empty() || is_tree_extension(extension)) read(path + "/" + name, variables, depth + 1);
      }
      return;
    }
    const Source source = read_source(path, {}, diagnostics_);
    if (!source) return;
    if (is_vault_text(source->text)) {
      return builder_.note({{source, 1},
                            "this file is encrypted with Ansible Vault, so its variables are not read",
                            "Put any that a step or a connection needs in a plain file."});
    }
    const std::optional<YamlNode> root = parse_yaml(source, diagnostics_, YamlDialect::ansible);
    if (!root || root->is_null()) return;
    if (!root->is_map()) return diagnostics_.error(root->place, "variables must be a map, with lines like 'rack: a1'");
    for (const YamlNode& variable : root->children) variables.emplace_back(variable.key, value_of(variable));
  }

  std::string base_;
  InventoryBuilder& builder_;
  Diagnostics& diagnostics_;
  std::map<std::string, std::vector<std::string>> listings_;
};

// A project keeps its ansible.cfg beside the inventory, or in the folder above.
std::vector<Diagnostic> notes_on_ansible_config(const std::string& folder, const Inventory& inventory) {
  for (const char* name : {"ansible.cfg", "../ansible.cfg"}) {
    if (const Result<Source> config = read_source(folder + name)) return settings_only_in(*config, inventory);
  }
  return {};
}

}  // namespace

std::optional<Inventory> load_inventory(const std::string& path, const Place& named_at, Diagnostics& diagnostics,
                                        std::vector<Diagnostic>* notes) {
  InventoryBuilder builder(diagnostics);
  read_path(path, named_at, builder, 0);
  const std::string folder = is_folder(path) ? path + "/" : path_beside(path, "");
  std::optional<Inventory> inventory = builder.build(VariableFolders(folder, builder));
  if (inventory && notes != nullptr) {
    append(*notes, builder.notes());
    append(*notes, notes_on_ansible_config(folder, *inventory));
  }
  return inventory;
}

std::optional<Inventory> parse_inventory(const Source& source, Diagnostics& diagnostics) {
  InventoryBuilder builder(diagnostics);
  read_file(source, builder);
  return builder.build([](std::string_view, const std::string&) { return Value::Map{}; });
}

}  // namespace migrate
