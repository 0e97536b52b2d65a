// PJRT's extension for layouts. Its layout object is an ArrayType.
#include "pjrt/api_table.h"
#include "pjrt/buffer.h"
#include "pjrt/program.h"

namespace stretto::pjrt {
namespace {

struct DefaultLayoutArgs : Header {
  void* client_or_topology;
  int type;
  List<int64_t> dims;
  ArrayType* layout;
};

void default_layout(DefaultLayoutArgs& args) {
  args.layout = new ArrayType{{}, count_to(static_cast<int64_t>(args.dims.size))};
}

// The program keeps these; the caller frees the others.
struct Layouts {
  size_t count;
  const ArrayType* const* layouts;
};

Layouts layouts_of(const Ports& ports) { return {ports.layouts.size(), ports.layouts.data()}; }

struct LayoutsExtension {
  Extension base = {sizeof(LayoutsExtension), Extension::kLayouts};
  Entry destroy = destroyer<ArrayType>();
  Entry serialise = entry_on([](ArrayType& type) { return OwnedText(type.layout_text()); });
  Entry default_of_client = entry<default_layout>;
  Entry of_buffer = entry_on([](Buffer& buffer) { return new ArrayType(*buffer.type()); });
  Entry default_of_topology = entry<default_layout>;
  Entry of_results = entry_on([](ProgramHandle& handle) { return layouts_of(handle.program->results); });
  Entry of_parameters = entry_on([](ProgramHandle& handle) { return layouts_of(handle.program->parameters); });
};

}  // namespace

void add_layouts(ApiTable& api) {
  static LayoutsExtension extension;
  api.add(extension.base);
}

}  // namespace stretto::pjrt
