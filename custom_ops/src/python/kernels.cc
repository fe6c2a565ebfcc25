// Ops whose kernels are Python functions. python_bridge.py describes them here, and is called to run them.
// Nothing links to Python, so other programs can load the library, and then lack only these ops.
#include <deque>
#include <mutex>

#include "graphferry/registration.h"

namespace gf::python {

// These three structs have twins in python_bridge.py.

// A borrowed tensor. Strings lie end to end in `data`, and `ends` says where each stops.
struct View {
  int32_t element, rank;
  const int64_t* shape;
  const void* data;
  const int64_t* ends;
};

// An input, an output or an attribute.
struct Field {
  const char* name;
  int32_t element;
  int32_t element_bytes;
  bool is_list;  // of an attribute
};

// Python keeps it for as long as the process lasts.
struct Declaration {
  const char *domain, *name;
  const Field *inputs, *outputs, *attributes;
  size_t input_count, output_count, attribute_count;
  // Answers through gf_python_return or gf_python_raise. No two nodes ever have the same `node`.
  // With no inputs, it only prepares the node.
  void (*run)(uint64_t node, const View* attributes, const View* inputs, struct Reply*);
  void (*interrupt)();  // makes Python raise KeyboardInterrupt
};

struct Reply {
  const Declaration& op;
  Call* call;  // null while a node is prepared
  bool is_given = false;
  std::exception_ptr error = nullptr;
};

// Owns what a View points to, where onnxruntime does not. It must not move once it has been viewed.
struct Storage {
  Shape shape;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::string text;
  Strings strings;
};

static int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) count *= size;
  return count;
}

static View view_attribute(const abi::KernelInfo* info, const Field& field, Storage& kept) {
  const Attributes node(info);
  if (field.element == abi::kString) {
    node.read(field.name, kept.text);
    kept.integers = {static_cast<int64_t>(kept.text.size())};
    return {abi::kString, 0, nullptr, kept.text.data(), kept.integers.data()};
  }
  const bool is_float = field.element == abi::kFloat32;
  if (field.is_list && is_float) {
    node.read(field.name, kept.floats);
  } else if (field.is_list) {
    node.read(field.name, kept.integers);
  } else if (is_float) {
    node.read(field.name, kept.floats.emplace_back());
  } else {
    int32_t value;
    node.read(field.name, value);
    kept.integers = {value};
  }
  kept.shape = {static_cast<int64_t>(is_float ? kept.floats.size() : kept.integers.size())};
  const void* data = is_float ? static_cast<const void*>(kept.floats.data()) : kept.integers.data();
  return {field.element, field.is_list ? 1 : 0, kept.shape.data(), data, nullptr};
}

static View view_input(const Call& call, size_t index, const Field& field, Storage& kept) {
  kept.shape = call.input_shape(index);
  require_small_input(field.name, kept.shape);
  const auto rank = static_cast<int32_t>(kept.shape.size());
  if (field.element != abi::kString) {
    return {field.element, rank, kept.shape.data(), call.input<char>(index), nullptr};
  }
  kept.strings = call.input_strings(index);
  for (int64_t i = 0, end = 0; i < count_of(kept.shape); ++i) {
    end += kept.strings[i].size();
    kept.integers.push_back(end);
  }
  return {abi::kString, rank, kept.shape.data(), kept.strings.joined().data(), kept.integers.data()};
}

static void copy_output(Call& call, size_t index, const Field& field, const View& view) {
  const Shape shape(view.shape, view.shape + view.rank);
  const char* bytes = static_cast<const char*>(view.data);
  if (field.element != abi::kString) {
    std::copy_n(bytes, count_of(shape) * field.element_bytes, call.output<char>(index, field.name, shape));
    return;
  }
  StringOutput strings = call.output_strings(index, field.name, shape);
  for (int64_t i = 0, start = 0; i < count_of(shape); start = view.ends[i++]) {
    strings.set(i, {bytes + start, static_cast<size_t>(view.ends[i] - start)});
  }
}

class Kernel {
 public:
  Kernel(const Declaration& op, const abi::KernelInfo* info) : op(op), kept_(op.attribute_count) {
    for (size_t i = 0; i < op.attribute_count; ++i) {
      attributes_.push_back(view_attribute(info, op.attributes[i], kept_[i]));
    }
    ask(nullptr, nullptr);
  }

  void run(abi::Context* context) const {
    Call call(context);
    std::vector<Storage> kept(op.input_count);
    std::vector<View> inputs;
    for (size_t i = 0; i < op.input_count; ++i) inputs.push_back(view_input(call, i, op.inputs[i], kept[i]));
    ask(&call, inputs.data());
  }

  const Declaration& op;

 private:
  void ask(Call* call, const View* inputs) const {
    Reply reply{op, call};
    op.run(number_, attributes_.data(), inputs, &reply);
    if (reply.error) std::rethrow_exception(reply.error);
    if (reply.is_given) return;
    op.interrupt();  // Only Ctrl-C ends a kernel with no reply, and it cannot pass through onnxruntime.
    throw std::runtime_error("the kernel was interrupted");
  }

  static inline std::atomic<uint64_t> count_ = 0;
  const uint64_t number_ = count_++;
  std::vector<Storage> kept_;
  std::vector<View> attributes_;
};

struct Op : RegisteredOp {
  const Declaration* declaration;
};

static const Declaration& declared(const abi::CustomOp* self) {
  return *static_cast<const Op*>(self)->declaration;
}

static Op describe(const Declaration* declaration) {
  using Self = const abi::CustomOp*;
  Op op{{blank_op(declaration->domain, "CPUExecutionProvider")}, declaration};
  op.GetName = [](Self self) { return declared(self).name; };
  op.GetInputTypeCount = [](Self self) { return declared(self).input_count; };
  op.GetInputType = [](Self self, size_t index) { return declared(self).inputs[index].element; };
  op.GetInputMemoryType = [](Self, size_t) { return abi::kProviderMemory; };
  op.GetOutputTypeCount = [](Self self) { return declared(self).output_count; };
  op.GetOutputType = [](Self self, size_t index) { return declared(self).outputs[index].element; };
  op.CreateKernelV2 = [](Self self, const abi::Table*, const abi::KernelInfo* info, void** kernel) {
    return guarded(declared(self).name, [&] { *kernel = new Kernel(declared(self), info); });
  };
  op.KernelComputeV2 = [](void* pointer, abi::Context* context) {
    const Kernel* kernel = static_cast<const Kernel*>(pointer);
    return guarded(kernel->op.name, [&] { kernel->run(context); });
  };
  op.KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  return op;
}

// Sessions that register the library from now on get these ops, beside the native ones.
GF_EXPORT void gf_python_offer(const Declaration* const* declarations, size_t count) {
  static auto& every_op = *new std::deque<Op>;  // Sessions borrow them, even while the process exits.
  Offer& offer = current_offer();
  const std::lock_guard<std::mutex> held(offer.mutex);
  offer.more_ops.clear();
  for (size_t i = 0; i < count; ++i) {
    offer.more_ops.push_back(&every_op.emplace_back(describe(declarations[i])));
  }
  offer.domains.clear();
}

GF_EXPORT void gf_python_return(Reply* reply, const View* outputs) {
  try {
    for (size_t i = 0; reply->call && i < reply->op.output_count; ++i) {
      copy_output(*reply->call, i, reply->op.outputs[i], outputs[i]);
    }
    reply->is_given = true;
  } catch (...) {
    reply->error = std::current_exception();
  }
}

GF_EXPORT void gf_python_raise(Reply* reply, const char* message) {
  reply->error = std::make_exception_ptr(Refusal(message));
}

}  // namespace gf::python
