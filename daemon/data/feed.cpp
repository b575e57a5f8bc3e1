// Feeds batches to the Python package. Each byte on standard input asks for one. Standard output
// has frames: a plan and then the batches, or an error in place of any.
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "base/size.h"
#include "base/text.h"
#include "data/batches.h"
#include "helper/invocation.h"
#include "helper/row_stream.h"
#include "model/limits.h"
#include "process/self.h"
#include "shards/deal.h"

namespace schedd::helper {
namespace {

enum class FrameKind : std::int64_t { plan, batch, error };

constexpr std::size_t kLargestBatch = 2 * kGiB;
/// So that a usual batch is handed over in one go.
constexpr int kPipeBytes = kMiB;

/// Four numbers: the kind, the rows, how many marks follow, and the size of the pickle after them.
void send(FrameKind kind, std::int64_t rows, Timeline& timeline, std::string_view pickle) {
  const std::vector<std::int64_t>& marks = timeline.finish();
  std::string start;
  for (const std::int64_t number :
       {static_cast<std::int64_t>(kind), rows, std::ssize(marks), std::ssize(pickle)}) {
    data::append_raw(start, number);
  }
  for (const std::int64_t mark : marks) data::append_raw(start, mark);
  print(start);
  print(pickle);
}

struct Request {
  ShardHandle handle;
  shards::Split split;
  std::vector<shards::Resume> resumes;
  data::BatchForm form = data::BatchForm::records;
  /// Of a DataLoader, whose workers take the batches in turn.
  std::int64_t worker = 0;
  std::int64_t workers = 1;
  /// How many batches may be on their way to the consumer, or in its hands.
  std::int64_t held = 0;
};

/// `WORLD_SIZE,BATCH_SIZE,DROP_LAST,BATCHES,MODE`
shards::Resume resume_from(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, ',');
  const auto number = [&](std::size_t place, std::int64_t least, std::int64_t most) {
    const auto found = parts.size() == 5 ? to_integer(parts[place]) : std::nullopt;
    if (!found || *found < least || *found > most)
      bad_input("the state's resume {} is not valid", quote(text));
    return *found;
  };
  return {
      {number(0, 1, limits::kWorldSize), number(1, 1, limits::kBatchRows), number(2, 0, 1) == 1},
      number(3, 0, limits::kAmount),
      static_cast<shards::Mode>(number(4, 0, static_cast<int>(shards::Mode::replicate)))};
}

Request request_from(const Invocation& invocation) {
  const wire::Keys keys(invocation.options().root(),
                        {"handle", "batch_size", "drop_last", "form", "worker", "workers", "held"});
  Request request{wire::decode<ShardHandle>(keys.require("handle", "give the shard's").text())};
  request.split = {
      request.handle.world_size,
      keys.require("batch_size", "give the rows in a batch").integer(1, limits::kBatchRows),
      is_on(keys, "drop_last")};
  const std::string form = keys["form"] ? keys["form"]->text() : "";
  if (form == "raw") request.form = data::BatchForm::raw;
  if (form == "columns") request.form = data::BatchForm::columns;
  if (const auto field = keys["workers"]) request.workers = field->integer(1, limits::kBundles);
  if (const auto field = keys["worker"]) request.worker = field->integer(0, request.workers - 1);
  if (const auto field = keys["held"]) request.held = field->integer(0, limits::kBundles);
  if (invocation.operands().size() > limits::kResumes) {
    bad_input("an epoch can be resumed at most {} times", limits::kResumes);
  }
  for (const std::string& text : invocation.operands())
    request.resumes.push_back(resume_from(text));
  return request;
}

std::string plan_of(const shards::Deal& deal, std::int64_t rank) {
  data::Pickle plan;
  plan.begin_tuple();
  for (const std::int64_t number :
       {deal.batches_of(rank), deal.dropped_rows(), deal.padded_rows()}) {
    plan.integer(number);
  }
  plan.text(deal.warning().value_or(""));
  plan.end_tuple();
  return plan.finish();
}

/// The positions of one worker's batches.
class Turns {
 public:
  Turns(const shards::Deal& deal, const Request& request)
      : deal_(deal),
        rank_(request.handle.rank),
        stride_(request.workers),
        batch_(request.worker),
        positions_(deal.positions_of(rank_)),
        cursor_(positions_) {}

  std::optional<Span> next() {
    if (at_ == spans_.size()) {
      if (batch_ >= deal_.batches_of(rank_)) return std::nullopt;
      const std::int64_t end = stride_ == 1 ? deal_.batches_of(rank_) : batch_ + 1;
      spans_.clear();
      at_ = 0;
      cursor_.take({deal_.rows_before(rank_, batch_), deal_.rows_before(rank_, end)}, spans_);
      batch_ = end - 1 + stride_;
    }
    return spans_[at_++];
  }

 private:
  const shards::Deal& deal_;
  std::int64_t rank_;
  std::int64_t stride_;
  std::int64_t batch_;
  Spans positions_;
  shards::SpanCursor cursor_;
  Spans spans_;
  std::size_t at_ = 0;
};

/// Leaves once the reader has, without waiting for the threads that load ahead.
void await_demand() {
  char byte = 0;
  if (read(STDIN_FILENO, &byte, 1) != 1) _exit(0);
}

[[noreturn]] void report_failure(const std::exception& exception, Timeline& timeline) {
  const auto* error = dynamic_cast<const Error*>(&exception);
  data::Pickle pickle;
  pickle.begin_tuple();
  pickle.text(name_of(error != nullptr ? error->code() : ErrorCode::failed));
  pickle.text(printable(exception.what()));
  pickle.end_tuple();
  send(FrameKind::error, 0, timeline, pickle.finish());
  _exit(1);
}

void feed(const Invocation& invocation, Timeline& timeline) {
  const Request request = request_from(invocation);
  const ShardHandle& handle = request.handle;
  const shards::Deal deal(handle.dataset_rows, request.resumes, shards::parse_mode(handle.mode),
                          request.split);
  send(FrameKind::plan, 0, timeline, plan_of(deal, handle.rank));

  await_demand();
  blocks::HeadLink head(invocation.locator());
  blocks::DatasetReader reader(head, {handle.dataset, handle.id, handle.index_bytes},
                               handle.shuffle);
  if (handle.shuffle) warn_of_small_cache(reader);
  const shards::Order order(reader.index(),
                            shards::seed_of_epoch(handle.shuffle, handle.seed, handle.epoch));
  Turns turns(deal, request);
  RowStream stream(
      reader, order, [&turns] { return turns.next(); }, timeline);
  data::BatchWriter writer(reader.index().summary(), request.form);
  data::Rows rows;
  // Those of the batches that may be in use, as many as there are descriptors for.
  std::deque<std::vector<process::Descriptor>> pins;
  process::raise_open_file_limit();
  stream.keep_pins(sysconf(_SC_OPEN_MAX) / 2 / (request.held + 1));
  try {
    for (std::int64_t batch = request.worker; batch < deal.batches_of(handle.rank);
         batch += request.workers) {
      const std::int64_t size =
          deal.rows_before(handle.rank, batch + 1) - deal.rows_before(handle.rank, batch);
      rows.bytes.clear();
      rows.ends.clear();
      stream.take(size, rows, kLargestBatch);
      pins.push_back(stream.take_pins());
      if (std::ssize(rows) < size) {
        bad_input("a batch is larger than the limit of {}; use a smaller batch_size",
                  format_size(kLargestBatch));
      }
      timeline.enter(Stage::format);
      send(FrameKind::batch, size, timeline, writer.write(rows));
      await_demand();
      if (std::ssize(pins) > request.held) pins.pop_front();
      timeline.restart(Stage::batching);
    }
  } catch (const std::exception& exception) {
    // Here, before the stream waits for its threads.
    report_failure(exception, timeline);
  }
}

}  // namespace

int feed_batches(const Invocation& invocation) {
  fcntl(STDOUT_FILENO, F_SETPIPE_SZ, kPipeBytes);
  // With an arena each, the loaders would each keep room for the largest share that they ever had.
  mallopt(M_ARENA_MAX, 1);
  Timeline timeline;
  try {
    feed(invocation, timeline);
  } catch (const std::exception& exception) {
    report_failure(exception, timeline);
  }
  return 0;
}

}  // namespace schedd::helper
