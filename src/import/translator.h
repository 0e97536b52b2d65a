// Walks a file's operations and builds the graph. It inlines calls, flattens tuples and makes captures explicit;
// what each operation becomes is up to its rule in `rules.h`.
#pragma once

#include <unordered_map>

#include "import/gspmd.h"
#include "import/import.h"
#include "import/shardy.h"
#include "ir/builder.h"

namespace stretto::bytecode {

using Value = Builder::Value;
using Values = Builder::Values;

class Translator;

// One operation that is being translated, and a builder that appends in its place.
class Site : public Builder {
 public:
  Site(Translator& translator, const Operation& operation, Computation& computation, const Instruction& source);

  Translator& translator;
  const Operation& operation;
  const Instruction& source;  // holds its origin
  Values operands;            // with tuples flattened
  std::vector<Shape> shapes;  // of the results, likewise

  Value operand(size_t index) const { return entry_of(operands, index, "operand"); }
  const Shape& shape(size_t index = 0) const { return entry_of(shapes, index, "result"); }
  Values operands_from(size_t first) const;
  const Region& region(size_t index) const { return entry_of(operation.regions, index, "region"); }

  std::optional<Attribute> find_attribute(std::string_view name) const;
  Attribute attribute(std::string_view name) const;
  int64_t integer(std::string_view name) const { return attribute(name).integer(); }
  Dims integers(std::string_view name) const { return attribute(name).integers(); }
  // `meanings` is indexed by the enumerator's number.
  template <typename T>
  T enumerator(std::string_view name, const std::vector<T>& meanings) const {
    return entry_of(meanings, integer(name), "enumerator");
  }
};

using Rule = std::function<Values(Site&)>;

// The bodies of one operation. Each has its region's arguments as parameters, and then one for each of `captures`.
struct Closure {
  Builder::Bodies bodies;
  Values captures;
};

// What the rules for several devices remember within one computation.
struct Unmatched {
  using Transfers = std::vector<std::pair<std::vector<Dims>, Values>>;  // the pairs of devices, and the data

  std::unordered_map<int64_t, Value> sharding_groups;  // the last member of each
  Transfers sends;
  Transfers receives;            // their data are copies, whose operands the send will supply
  bool is_out_of_order = false;  // whether one has done so
};

class Translator {
 public:
  Translator(File& file, DeviceGrid devices);

  File& file() const { return file_; }
  const DeviceGrid& devices() const { return devices_; }
  Shardy& shardy() { return shardy_; }
  Gspmd& gspmd() { return gspmd_; }
  Unmatched& unmatched() { return scope_->unmatched; }
  // Whether values here are each device's own, and not arrays for the partitioner to spread.
  bool is_per_device() const { return manual_depth_ > 0 || !devices_.needs_partitioning(); }
  const Operation& function(std::string_view name) const;

  // A function on its own.
  std::unique_ptr<Computation> translate_function(const Operation& function);
  // These append to the current computation, and return the results.
  Values inline_call(const Site& site, std::string_view callee);
  Values inline_region(const Region& region, const Values& arguments);
  Closure translate_regions(const Site& site);
  // Regions that may capture nothing but constants.
  Builder::Bodies translate_closed_regions(const Site& site);
  // The body of a manual computation, whose arguments have these shapes.
  std::unique_ptr<Computation> translate_manual_region(const Region& region, const std::vector<Shape>& shapes);

  // Every use of a constant shares its memory.
  const Literal& constant(const Attribute& attribute);

 private:
  // A computation under construction.
  struct Scope {
    Computation& computation;
    Scope* outer = nullptr;
    Values* captures = nullptr;                  // values of `outer`; shared by the regions of one operation
    std::unordered_map<Value, Value> stand_ins;  // for values of `outer`
    Unmatched unmatched;
  };
  struct Binding {
    Values values;
    const Scope* scope = nullptr;
  };

  void enter(const Operation& function);
  void translate_body(const Region& region, Scope& scope);
  void translate_in(Scope& scope, const Region& region, const Values& arguments);
  void translate(const Operation& operation);
  void bind(const std::vector<ValueId>& ids, const Values& values);
  Values operands_of(const Operation& operation);
  static Value capture(Value value, const Scope* owner, Scope& scope);
  std::shared_ptr<const Origin> origin_of(const Operation& operation);

  File& file_;
  DeviceGrid devices_;
  Shardy shardy_;
  Gspmd gspmd_;
  std::unordered_map<std::string_view, const Operation*> functions_;
  std::vector<Rule> rules_;        // by operation name
  std::vector<Binding> bindings_;  // by ValueId
  std::unordered_map<uint64_t, Literal> constants_;
  std::vector<std::shared_ptr<const Origin>> origins_;  // by location, as if outside any call

  Scope* scope_ = nullptr;
  std::vector<const Operation*> call_stack_;
  std::shared_ptr<const Origin> caller_;  // of the innermost call
  int depth_ = 0;
  int manual_depth_ = 0;
  bool error_is_located_ = false;
};

}  // namespace stretto::bytecode
