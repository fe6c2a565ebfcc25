// Streams, events and graphs. Work is done as late as CUDA may do it: when something waits for it.
#pragma once

#include <pthread.h>

#include <deque>
#include <memory>
#include <set>

#include "context.h"

enum NodeType { kKernelNode = 0, kCopyNode = 1, kHostNode = 3 };

struct NodeFacts {
  NodeType type = kKernelNode;
  const char *target = nullptr, *source = nullptr;  // of a copy
};

using Node = std::pair<Work, NodeFacts>;
using Graph = std::vector<Node>;

enum CaptureMode { kGlobal, kThreadLocal, kRelaxed };

struct Capture {
  CaptureMode mode;
  pthread_t thread = pthread_self();
  Graph graph = {};
  bool is_invalid = false;
};

struct Stream {
  bool is_blocking;  // whether it takes turns with the default stream
  int card = current_card;
  std::deque<Work> queue = {};
  long done = 0;
  std::shared_ptr<Capture> capture = {};

  long issued() const { return done + queue.size(); }

  void run_until(long mark) {
    while (done < mark) {
      Work work = std::move(queue.front());
      queue.pop_front();
      ++done;
      work();
    }
  }

  void finish() { run_until(issued()); }
};

struct Event {
  Stream* stream = nullptr;
  long mark = 0;
  std::shared_ptr<Capture> capture = {};

  void reach() const {
    if (stream) stream->run_until(mark);
  }
};

// These are never freed: events outlive their streams, and onnxruntime still calls while the process ends.
inline auto& streams = *new std::set<Stream*>;
inline auto& default_stream = *new Stream{true};

inline bool is_default(Stream* handle) { return reinterpret_cast<size_t>(handle) <= 2; }

inline void finish_everything() {
  default_stream.finish();
  for (Stream* stream : streams) stream->finish();
}

inline Error invalidate(Capture& capture, const char* what) {
  capture.is_invalid = true;
  return misuse(kNotWhileCapturing, what);
}

// A wait or an allocation spoils this thread's captures, and other threads' global ones.
inline Error forbid_in_capture(const char* what) {
  Error error = kSuccess;
  for (Stream* stream : streams) {
    Capture* capture = stream->capture.get();
    if (!capture || capture->mode == kRelaxed) continue;
    if (capture->mode == kGlobal || capture->thread == pthread_self()) error = invalidate(*capture, what);
  }
  return error;
}

// Calls `body` with the stream that a handle names.
template <typename Body>
Error on_stream(Stream* handle, Body body) {
  return call([&] {
    if (is_default(handle)) {
      for (Stream* stream : streams) {
        if (!stream->is_blocking) continue;
        if (stream->capture)
          return invalidate(*stream->capture, "the default stream is used during a capture");
        stream->finish();
      }
      return body(default_stream);
    }
    if (!streams.count(handle)) return misuse(kInvalidHandle, "there is no such stream");
    if (handle->is_blocking) default_stream.finish();
    return body(*handle);
  });
}

inline thread_local Stream* last_given_work = &default_stream;

inline Error enqueue(Stream& stream, Work work, NodeFacts facts = {}) {
  if (!stream.capture) {
    last_given_work = &stream;
    stream.queue.push_back(std::move(work));
  } else if (stream.capture->is_invalid) {
    return kCaptureInvalidated;
  } else {
    stream.capture->graph.emplace_back(std::move(work), facts);
  }
  return kSuccess;
}

inline Error wait_for(Stream& stream) {
  if (stream.capture) return invalidate(*stream.capture, "a wait for a stream that is being captured");
  if (Error error = forbid_in_capture("a wait for a stream during a capture")) return error;
  count(kWaits);
  stream.finish();
  return kSuccess;
}

extern "C" {

Error cudaStreamCreateWithFlags(Stream** stream, unsigned flags) {
  return call([&] {
    count(kStreams);
    streams.insert(*stream = new Stream{flags == 0});
    return kSuccess;
  });
}

Error cudaStreamCreate(Stream** stream) { return cudaStreamCreateWithFlags(stream, 0); }
Error cudaStreamCreateWithPriority(Stream** stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

Error cudaStreamDestroy(Stream* handle) {
  return on_stream(handle, [](Stream& stream) {
    stream.finish();
    streams.erase(&stream);
    return kSuccess;
  });
}

Error cudaStreamSynchronize(Stream* handle) {
  if (setting("CUDA_STAND_IN_TRACE", 0)) std::fprintf(stderr, "wait on %p\n", handle);
  return on_stream(handle, wait_for);
}

Error cudaStreamQuery(Stream* handle) { return cudaStreamSynchronize(handle); }

Error cudaDeviceSynchronize() {
  return call([] {
    for (Stream* stream : streams) {
      if (stream->capture && stream->card == current_card) {
        return invalidate(*stream->capture, "a wait for the device during a capture");
      }
    }
    count(kWaits);
    finish_everything();
    return kSuccess;
  });
}

Error cudaLaunchHostFunc(Stream* handle, void (*function)(void*), void* argument) {
  return on_stream(handle, [&](Stream& stream) {
    return enqueue(stream, [=] { due_callbacks->push_back([=] { function(argument); }); }, {kHostNode});
  });
}

Error cudaEventCreate(Event** event) {
  return call([&] {
    *event = new Event;
    return kSuccess;
  });
}

Error cudaEventCreateWithFlags(Event** event, unsigned) { return cudaEventCreate(event); }

Error cudaEventDestroy(Event* event) {
  return call([&] {
    delete event;
    return kSuccess;
  });
}

Error cudaEventRecord(Event* event, Stream* handle) {
  return on_stream(handle, [&](Stream& stream) {
    *event = {&stream, stream.issued(), stream.capture};
    return kSuccess;
  });
}

Error cudaEventRecordWithFlags(Event* event, Stream* handle, unsigned) {
  return cudaEventRecord(event, handle);
}

Error cudaEventSynchronize(Event* event) {
  return call([&] {
    if (event->capture) return invalidate(*event->capture, "a wait for an event of a capture");
    if (Error error = forbid_in_capture("a wait for an event during a capture")) return error;
    count(kWaits);
    event->reach();
    return kSuccess;
  });
}

Error cudaEventQuery(Event* event) { return cudaEventSynchronize(event); }

Error cudaEventElapsedTime(float* milliseconds, Event*, Event*) {
  *milliseconds = 1;
  return kSuccess;
}

Error cudaStreamWaitEvent(Stream* handle, Event* event, unsigned) {
  return on_stream(handle, [&](Stream& stream) {
    if (!event->capture) return enqueue(stream, [awaited = *event] { awaited.reach(); });
    if (event->stream->capture == event->capture) stream.capture = event->capture;  // It joins the capture.
    return kSuccess;
  });
}

Error cudaStreamBeginCapture(Stream* handle, CaptureMode mode) {
  return on_stream(handle, [&](Stream& stream) {
    if (is_default(handle)) return misuse(kNotWhileCapturing, "the default stream cannot be captured");
    if (stream.capture) return misuse(kIllegalState, "the stream is already being captured");
    stream.capture.reset(new Capture{mode});
    return kSuccess;
  });
}

Error cudaStreamIsCapturing(Stream* handle, int* status) {
  return on_stream(handle, [&](Stream& stream) {
    *status = stream.capture ? 1 + stream.capture->is_invalid : 0;
    return kSuccess;
  });
}

Error cudaStreamEndCapture(Stream* handle, Graph** graph) {
  *graph = nullptr;
  return on_stream(handle, [&](Stream& stream) {
    auto capture = stream.capture;
    if (!capture) return misuse(kIllegalState, "the stream is not being captured");
    if (capture->mode != kRelaxed && capture->thread != pthread_self()) {
      return misuse(kCaptureWrongThread, "another thread began the capture");
    }
    for (Stream* member : streams) {
      if (member->capture == capture) member->capture.reset();
    }
    if (capture->is_invalid || setting("CUDA_STAND_IN_FAILS_CAPTURES", 0)) return kCaptureInvalidated;
    count(kCaptures);
    *graph = new Graph(capture->graph);
    return kSuccess;
  });
}

Error cudaGraphGetNodes(Graph* graph, Node** nodes, size_t* number) {
  for (size_t index = 0; nodes && index < *number; ++index) nodes[index] = &graph->at(index);
  *number = graph->size();
  return kSuccess;
}

Error cudaGraphNodeGetType(Node* node, NodeType* type) {
  *type = node->second.type;
  return kSuccess;
}

Error cudaGraphMemcpyNodeGetParams(Node* node, const char* (*parameters)[20]) {
  if (node->second.type != kCopyNode) return kInvalidValue;
  (*parameters)[4] = node->second.source;
  (*parameters)[12] = node->second.target;
  return kSuccess;
}

Error cudaGraphInstantiate(Graph** executable, Graph* graph, unsigned long long) {
  *executable = new Graph(*graph);
  return kSuccess;
}

Error cudaGraphDestroy(Graph* graph) {
  delete graph;
  return kSuccess;
}

Error cudaGraphExecDestroy(Graph* executable) { return cudaGraphDestroy(executable); }

Error cudaGraphLaunch(Graph* executable, Stream* handle) {
  return on_stream(handle, [&](Stream& stream) {
    if (stream.capture) return invalidate(*stream.capture, "a replay on a stream that is being captured");
    count(kReplays);
    for (const Node& node : *executable) enqueue(stream, node.first);
    return kSuccess;
  });
}
}
