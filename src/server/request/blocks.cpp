#include "server/request/blocks.h"

#include <utility>

namespace qwick::server {
namespace {

using Kind = Block::Kind;

class BlockBuilder {
 public:
  explicit BlockBuilder(BlockListener& listener) : listener_(listener) {}

  void add(Kind kind, const std::string& text) {
    if (text.empty()) return;
    if (!is_open_ || blocks_.back().kind != kind) open({kind});
    blocks_.back().text += text;
    listener_.extend(blocks_.back(), text);
  }

  void add(const ToolCallDelta& piece) {
    if (!piece.name.empty()) open({.kind = Kind::kCall, .id = piece.id, .name = piece.name});
    add(Kind::kCall, piece.arguments);
    if (piece.is_last) close();
  }

  std::vector<Block> finish(bool cut_off) {
    if (is_open_) blocks_.back().is_cut_off = cut_off;
    close();
    return std::move(blocks_);
  }

  bool is_in_call() const { return is_open_ && blocks_.back().kind == Kind::kCall; }

 private:
  void open(Block block) {
    close();
    block.index = blocks_.size();
    listener_.open(blocks_.emplace_back(std::move(block)));
    is_open_ = true;
  }

  void close() {
    if (std::exchange(is_open_, false)) listener_.close(blocks_.back());
  }

  BlockListener& listener_;
  std::vector<Block> blocks_;
  bool is_open_ = false;
};

}  // namespace

std::vector<Block> read_blocks(Call& call, Choices& choices, bool shows_thoughts, BlockListener* listener) {
  BlockListener nobody;
  BlockBuilder builder(listener != nullptr ? *listener : nobody);
  while (const std::optional<Choices::Piece> piece = choices.next()) {
    const Delta& delta = piece->chunk.delta;
    std::span<const ToolCallDelta> calls = delta.tool_calls;
    // One token may end a call and also begin what follows, so the open call gets its piece first.
    if (builder.is_in_call() && !calls.empty()) builder.add(std::exchange(calls, calls.subspan(1)).front());
    if (shows_thoughts) builder.add(Kind::kThoughts, delta.reasoning);
    builder.add(Kind::kText, delta.text);
    for (const ToolCallDelta& each : calls) builder.add(each);
    call.keep_alive();
  }
  return builder.finish(choices.reply(0).finish_reason == FinishReason::kLength || builder.is_in_call());
}

}  // namespace qwick::server
