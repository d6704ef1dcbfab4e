#include "server/openai/logprobs.h"

#include <algorithm>
#include <utility>

#include "base/fmt.h"
#include "base/strings/utf8.h"

namespace qwick::server::openai {
namespace {

using Alternative = TokenLogprobs::Alternative;

// JSON has no infinity, and this is what OpenAI writes for it.
double finite(float logprob) { return std::max(logprob, -9999.0F); }

JsonText chat_entry(Token token, float logprob, const TokenNames& names) {
  JsonText bytes = JsonText::array();
  for (const unsigned char byte : names.model.token_bytes(token)) bytes.push(byte);
  return JsonText::object({{"token", names(token)}, {"logprob", finite(logprob)}, {"bytes", bytes}});
}

// The likeliest tokens, and after them the actual one if it is not among them.
std::vector<Alternative> top_and_actual(const TokenLogprobs& place, size_t count) {
  std::vector<Alternative> listed(place.top.begin(), place.top.begin() + std::min(count, place.top.size()));
  if (std::ranges::find(listed, place.token, &Alternative::token) == listed.end()) {
    listed.push_back({place.token, place.logprob});
  }
  return listed;
}

}  // namespace

std::string TokenNames::operator()(Token token) const {
  const std::string_view bytes = model.token_bytes(token);
  if (by_id || bytes.empty()) return fmt::format("token_id:{}", token);
  if (find_invalid_utf8(bytes) == std::string_view::npos) return std::string(bytes);
  std::string name = "bytes:";
  for (const unsigned char byte : bytes) name += fmt::format("\\x{:02x}", byte);
  return name;
}

JsonText chat_logprobs(std::span<const TokenLogprobs> places, const TokenNames& names) {
  JsonText content = JsonText::array();
  for (const TokenLogprobs& place : places) {
    JsonText top = JsonText::array();
    for (const auto& [token, logprob] : place.top) top.push(chat_entry(token, logprob, names));
    content.push(chat_entry(place.token, place.logprob, names).add("top_logprobs", top));
  }
  JsonText logprobs = JsonText::object({{"refusal", nullptr}});
  return std::move(logprobs.add("content", content));
}

JsonText prompt_logprobs(const Reply& reply, const TokenNames& names) {
  JsonText places = JsonText::array({JsonText()});  // nothing predicts the first token
  for (const TokenLogprobs& place : reply.prompt_logprobs) {
    JsonText by_id = JsonText::object();
    size_t rank = 0;
    for (const auto& [token, logprob] : top_and_actual(place, place.top.size())) {
      const JsonText known_rank = ++rank <= place.top.size() ? JsonText(rank) : JsonText();
      by_id.add(
          std::to_string(token),
          JsonText::object({{"logprob", finite(logprob)}, {"rank", known_rank}, {"decoded_token", names(token)}}));
    }
    places.push(by_id);
  }
  return places;
}

void TextLogprobs::add_prompt(const Reply& reply) {
  add_token(reply.prompt_token_ids.front(), nullptr, nullptr);  // nothing predicts it
  add(reply.prompt_logprobs);
}

void TextLogprobs::add(std::span<const TokenLogprobs> places) {
  for (const TokenLogprobs& place : places) {
    JsonText top = JsonText::object();
    for (const auto& [token, logprob] : top_and_actual(place, alternatives_)) top.add(names_(token), finite(logprob));
    add_token(place.token, finite(place.logprob), top);
  }
}

void TextLogprobs::add_token(Token token, const JsonText& logprob, const JsonText& top) {
  lists_.tokens.push(names_(token));
  lists_.logprobs.push(logprob);
  lists_.top.push(top);
  lists_.offsets.push(offset_);
  offset_ += std::ranges::count_if(names_.model.token_bytes(token), [](char byte) { return (byte & 0xC0) != 0x80; });
}

JsonText TextLogprobs::take() {
  const Lists lists = std::exchange(lists_, {});
  return JsonText::object({{"tokens", lists.tokens},
                           {"token_logprobs", lists.logprobs},
                           {"top_logprobs", lists.top},
                           {"text_offset", lists.offsets}});
}

}  // namespace qwick::server::openai
