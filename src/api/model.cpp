#include "qwick/model.h"

#include <utility>

#include "api/load/cache_identity.h"
#include "api/load/load.h"
#include "api/pipeline.h"
#include "api/request/generation.h"
#include "api/request/make_request.h"
#include "chat/infill.h"

namespace qwick {

struct Model::Parts : Pipeline {
  using Pipeline::Pipeline;
};

Model::Model(const ModelOptions& given) : parts_(std::make_shared<Parts>(load_model(given), given)) {}

Model::Model(Model&&) noexcept = default;

Model& Model::operator=(Model&& other) noexcept {
  Model replaced(std::move(other));
  std::swap(parts_, replaced.parts_);
  return *this;
}

Model::~Model() {
  if (parts_) parts_->engine().stop();
}

const ModelInfo& Model::info() const { return parts_->info(); }

Reply Model::chat(std::span<const Message> messages, const GenerateOptions& options) {
  return read_to_end(start_chat(messages, options), options.on_delta);
}

Reply Model::complete(std::string_view prompt, const GenerateOptions& options) {
  return complete(tokenize_prompt(prompt), options);
}

Reply Model::complete(std::span<const Token> prompt, const GenerateOptions& options) {
  return read_to_end(start_completion(prompt, options), options.on_delta);
}

Generation Model::start_chat(std::span<const Message> messages, const GenerateOptions& options) {
  return Generation(std::make_unique<Generation::Reader>(std::shared_ptr<Engine>(parts_, &parts_->engine()),
                                                         parts_->plan_chat(messages, options), options));
}

Generation Model::start_completion(std::span<const Token> prompt, const GenerateOptions& options) {
  return start_completion(prompt, {}, options);
}

Generation Model::start_completion(std::span<const Token> prompt, std::span<const Picture> pictures,
                                   const GenerateOptions& options) {
  ReplyPlan plan = parts_->plan_completion(prompt, pictures, options);
  return Generation(std::make_unique<Generation::Reader>(std::shared_ptr<Engine>(parts_, &parts_->engine()),
                                                         std::move(plan), options));
}

Logits Model::logits(std::span<const Token> tokens, int count, bool use_cache) {
  return parts_->logits({.tokens = {tokens.begin(), tokens.end()}}, count, use_cache);
}

Logits Model::chat_logits(std::span<const Message> messages, int count, const GenerateOptions& options) {
  return parts_->logits(parts_->make_prompt(messages, template_options(options)), count, options.use_cache,
                        cache_scope(options.cache_salt));
}

std::vector<Embedding> Model::embed(std::span<const Passage> passages, const PoolingOptions& options) {
  return parts_->pooler_for(Task::kEmbed).embed(passages, options);
}

std::vector<Relevance> Model::rerank(const Passage& query, std::span<const Passage> documents,
                                     const PoolingOptions& options) {
  return score({&query, 1}, documents, options);
}

std::vector<Relevance> Model::score(std::span<const Passage> queries, std::span<const Passage> documents,
                                    const PoolingOptions& options) {
  return parts_->pooler_for(Task::kRerank).score(queries, documents, options);
}

void Model::require_pictures() const { parts_->vision().require_tower(); }

Picture Model::read_picture(std::string_view file, const PictureOptions& options) const {
  return parts_->vision().read(file, options);
}

std::vector<Token> Model::tokenize(std::string_view text) const { return parts_->tokenizer().encode(text); }

std::vector<Token> Model::tokenize_prompt(std::string_view text) const {
  std::vector<Token> tokens = tokenize(text);
  const std::optional<Token> bos = info().bos_token_id;
  if (bos && (tokens.empty() || tokens[0] != *bos)) tokens.insert(tokens.begin(), *bos);
  return tokens;
}

std::string Model::detokenize(std::span<const Token> tokens) const {
  check_token_ids(tokens, parts_->info(), "the list to detokenize");
  return parts_->tokenizer().decode(tokens, SpecialTokens::kShow);
}

std::vector<Token> Model::tokenize_chat(std::span<const Message> messages, const GenerateOptions& options) const {
  return parts_->make_prompt(messages, template_options(options)).tokens;
}

std::vector<Token> Model::tokenize_infill(const Infill& infill) const {
  std::vector<Token> tokens = make_infill_prompt(infill, parts_->tokenizer());
  if (const std::optional<Token> bos = info().bos_token_id) tokens.insert(tokens.begin(), *bos);
  return tokens;
}

const std::string& Model::chat_template() const { return parts_->chat_template().source(); }

std::string_view Model::token_bytes(Token token) const {
  check_token_ids({&token, 1}, parts_->info(), "the call of token_bytes");
  return parts_->tokenizer().bytes(token, SpecialTokens::kShow);
}

void Model::finish_loading() { parts_->runner().finish_loading(); }
void Model::finish_head() { parts_->runner().finish_head(); }

Statistics Model::statistics() const {
  Statistics now = parts_->engine().statistics();
  parts_->runner().add_to_statistics(now);
  return now;
}

std::vector<OperationProfile> Model::profile() const { return parts_->runner().profile(); }

Work Model::measure_ceilings() const { return parts_->runner().measure_ceilings(); }

}  // namespace qwick
