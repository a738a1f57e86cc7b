#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/source.hpp"
#include "inventory/inventory.hpp"

namespace migrate {

// A name must survive in a selector, a subject and a file name, and never look like an option.
bool is_host_name(const std::string& name);

// Collects hosts and groups in any order, and gives each host its variables by Ansible's precedence.
class InventoryBuilder {
 public:
  using Variables = std::map<std::string, Value>;
  // The variables in FOLDER/NAME, where FOLDER is group_vars or host_vars.
  using VariableFiles = std::function<Value::Map(std::string_view folder, const std::string& name)>;

  explicit InventoryBuilder(Diagnostics& diagnostics);

  void declare_group(const std::string& group);
  void add_child(const std::string& group, const std::string& child, const Place& place);
  void set_group_variables(const std::string& group, const Value::Map& variables, const Place& place);
  // `pattern` is a node set, with an optional :PORT. Gives the names.
  std::vector<std::string> add_hosts(const std::string& group, std::string_view pattern, const Value::Map& variables,
                                     const Place& place);

  Diagnostics& diagnostics() { return diagnostics_; }
  // Of something in a file that was passed over, and that its owner should hear of.
  void note(Diagnostic note) { notes_.push_back(std::move(note)); }
  const std::vector<Diagnostic>& notes() const { return notes_; }
  std::optional<Inventory> build(const VariableFiles& files);

 private:
  struct Group {
    bool declared = false;
    Place named_at;
    std::vector<std::size_t> hosts;
    std::vector<std::string> children;
    Variables variables;
    Value::Map from_files;
    std::size_t depth = 0;
    std::int64_t priority = 1;
  };
  struct Member {
    std::string name;
    Variables variables;
    bool grouped = false;
  };

  Group& mention(const std::string& group, const Place& place);
  bool charge(std::size_t bytes, const Place& place);
  bool deepen(const std::string& group, std::size_t depth, std::vector<std::string>& path);
  std::vector<std::size_t> members_of(const std::string& group) const;
  std::vector<Host> hosts_with_variables(const std::vector<std::vector<const Group*>>& groups_of,
                                         const VariableFiles& files);

  Diagnostics& diagnostics_;
  std::size_t earlier_errors_;
  std::vector<Diagnostic> notes_;
  std::map<std::string, Group> groups_;
  std::vector<Member> hosts_;
  std::map<std::string, std::size_t> positions_;
  std::size_t bytes_ = 0;
};

}  // namespace migrate
