#include "import/import.h"

#include "base/error.h"
#include "base/input_limits.h"
#include "import/translator.h"
#include "ir/graph_budget.h"
#include "ir/verifier.h"

namespace stretto {
namespace {

using bytecode::Attribute;

DeviceGrid stated_devices(bytecode::File& file) {
  const auto count = [&](std::string_view name) {
    const std::optional<Attribute> stated = file.find_attribute(file.module, name);
    return stated ? stated->integer() : 1;
  };
  return {count("mhlo.num_replicas"), count("mhlo.num_partitions")};
}

void check_devices(const DeviceGrid& devices) {
  for (int64_t count : {devices.replicas, devices.partitions}) {
    if (count < 1) fail(ErrorCode::kInvalidArgument, "no program is for {} devices", count);
    limits::kDevices.check(count);
  }
  if (devices.replicas > 1 && devices.partitions > 1) {
    fail(ErrorCode::kUnimplemented, "a program may have several replicas or several partitions, but not both");
  }
}

// The dictionaries of `main`'s arguments or results. There are none if all would be empty, and those of tuples say
// nothing about single arrays.
std::vector<Attribute> dictionaries(const Attribute& list, size_t array_count) {
  std::vector<Attribute> elements = list.elements();
  if (elements.size() != array_count) elements.clear();
  return elements;
}

std::vector<Annotations> read_annotations(const std::vector<Attribute>& dictionaries, size_t array_count) {
  std::vector<Annotations> annotations(array_count);
  for (size_t i = 0; i < dictionaries.size(); ++i) {
    for (const auto& [name, value] : dictionaries[i].entries()) {
      if (name == "mhlo.memory_kind") annotations[i].memory_kind = value.text();
      if (name == "mhlo.layout_mode") annotations[i].layout_mode = value.text();
      if (name == "tf.aliasing_output" || (name == "jax.buffer_donor" && value.integer() != 0)) {
        annotations[i].is_donated = true;
      }
    }
  }
  return annotations;
}

std::vector<std::optional<Sharding>> read_shardings(bytecode::Translator& translator,
                                                    const std::vector<Attribute>& dictionaries,
                                                    const std::vector<Instruction*>& values) {
  std::vector<std::optional<Sharding>> shardings(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const Shape& shape = values[i]->shape;
    if (!translator.devices().needs_partitioning() || shape.is_token()) {
      shardings[i] = Sharding{std::vector<Sharding::Dim>(shape.rank())};
    } else if (i < dictionaries.size()) {
      if (const std::optional<Attribute> stated = dictionaries[i].find("sdy.sharding")) {
        shardings[i] = translator.shardy().sharding(*stated, shape);
      } else if (const std::optional<Attribute> older = dictionaries[i].find("mhlo.sharding")) {
        shardings[i] = bytecode::read_xla_shardings(older->text(), {shape})[0];
      }
    }
  }
  return shardings;
}

// How sure it is that a parameter's shards fit a result: 2 if it is certain, and 0 if they do not.
int fitness(const Module& module, int64_t parameter, size_t result) {
  if (module.entry->results[result]->shape != module.entry->parameters[parameter]->shape) return 0;
  if (module.distribution.results.empty()) return 2;
  return module.distribution.results[result] == module.distribution.parameters[parameter] ? 2 : 1;
}

// A donor that names no result gets a free one of its shape.
Dims match_donations(const Module& module, const std::vector<Attribute>& arguments, const Signature& signature) {
  Dims donated(module.entry->results.size(), -1);
  Dims donors;
  for (int64_t i = 0; i < std::ssize(arguments); ++i) {
    if (const std::optional<Attribute> result = arguments[i].find("tf.aliasing_output")) {
      bytecode::entry_of(donated, result->integer(), "result") = i;
    } else if (signature.parameters[i].is_donated) {
      donors.push_back(i);
    }
  }
  for (int wanted : {2, 1}) {
    for (int64_t& donor : donors) {
      for (size_t result = 0; result < donated.size() && donor >= 0; ++result) {
        if (donated[result] < 0 && fitness(module, donor, result) == wanted) std::swap(donated[result], donor);
      }
    }
  }
  if (std::count(donated.begin(), donated.end(), -1) == std::ssize(donated)) donated.clear();
  return donated;
}

}  // namespace

bool is_bytecode(std::string_view bytes) { return bytes.starts_with(bytecode::kMagic); }

Module import_bytecode(std::string_view bytes, Signature* signature, std::optional<DeviceGrid> devices) {
  const GraphBudget budget;
  bytecode::File file = bytecode::read_file(bytes);
  if (!devices) devices = stated_devices(file);
  check_devices(*devices);
  bytecode::Translator translator(file, *devices);
  const bytecode::Operation& main = translator.function("main");
  const std::optional<Attribute> name = file.find_attribute(file.module, "sym_name");
  Module module{std::string(name ? name->text() : "main"), translator.translate_function(main)};

  const Computation& entry = *module.entry;
  limits::kBodyDepth.check(body_depth(entry));
  const std::vector<Attribute> arguments = dictionaries(file.attribute(main, "arg_attrs"), entry.parameters.size());
  const std::vector<Attribute> results = dictionaries(file.attribute(main, "res_attrs"), entry.results.size());
  Signature annotated{read_annotations(arguments, entry.parameters.size()),
                      read_annotations(results, entry.results.size())};
  if (devices->count() > 1) {
    module.distribution = {.device_count = devices->count(),
                           .is_partitioned = !devices->needs_partitioning(),
                           .parameters = read_shardings(translator, arguments, entry.parameters),
                           .results = read_shardings(translator, results, entry.results)};
  }
  module.donated_parameters = match_donations(module, arguments, annotated);
  verify(module);
  if (signature != nullptr) *signature = std::move(annotated);
  return module;
}

}  // namespace stretto
