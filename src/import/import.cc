#include "import/import.h"

#include "base/error.h"
#include "import/translator.h"
#include "ir/verifier.h"

namespace stretto {
namespace {

using bytecode::Attribute;

void require_one_device(bytecode::File& file) {
  for (std::string_view name : {"mhlo.num_partitions", "mhlo.num_replicas"}) {
    const std::optional<Attribute> count = file.find_attribute(file.module, name);
    if (count && count->integer() > 1) {
      fail(ErrorCode::kUnimplemented, "programs for {} devices are not supported, only for one", count->integer());
    }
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

// A donor that names no result gets a free one of its shape.
Dims match_donations(const Computation& entry, const std::vector<Attribute>& arguments, const Signature& signature) {
  Dims donated(entry.results.size(), -1);
  Dims donors;
  for (int64_t i = 0; i < std::ssize(arguments); ++i) {
    if (const std::optional<Attribute> result = arguments[i].find("tf.aliasing_output")) {
      bytecode::entry_of(donated, result->integer(), "result") = i;
    } else if (signature.parameters[i].is_donated) {
      donors.push_back(i);
    }
  }
  for (int64_t donor : donors) {
    for (size_t result = 0; result < donated.size(); ++result) {
      if (donated[result] >= 0 || entry.results[result]->shape != entry.parameters[donor]->shape) continue;
      donated[result] = donor;
      break;
    }
  }
  if (std::count(donated.begin(), donated.end(), -1) == std::ssize(donated)) donated.clear();
  return donated;
}

}  // namespace

bool is_bytecode(std::string_view bytes) { return bytes.starts_with(bytecode::kMagic); }

Module import_bytecode(std::string_view bytes, Signature* signature) {
  bytecode::File file = bytecode::read_file(bytes);
  require_one_device(file);
  bytecode::Translator translator(file);
  const bytecode::Operation& main = translator.function("main");
  const std::optional<Attribute> name = file.find_attribute(file.module, "sym_name");
  Module module{std::string(name ? name->text() : "main"), translator.translate_function(main)};

  const Computation& entry = *module.entry;
  const std::vector<Attribute> arguments = dictionaries(file.attribute(main, "arg_attrs"), entry.parameters.size());
  const std::vector<Attribute> results = dictionaries(file.attribute(main, "res_attrs"), entry.results.size());
  Signature annotated{read_annotations(arguments, entry.parameters.size()),
                      read_annotations(results, entry.results.size())};
  module.donated_parameters = match_donations(entry, arguments, annotated);
  verify(module);
  if (signature != nullptr) *signature = std::move(annotated);
  return module;
}

}  // namespace stretto
