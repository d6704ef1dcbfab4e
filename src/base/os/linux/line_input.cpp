#include "base/os/line_input.h"

#include <histedit.h>
#include <langinfo.h>
#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <new>
#include <utility>

#include "base/os/terminal.h"
#include "base/strings/utf8.h"

namespace qwick {
namespace {

constexpr int kHistoryLength = 1000;

std::wstring to_code_points(std::string_view text) {
  std::wstring wide;
  for (; !text.empty(); text.remove_prefix(read_utf8(text).length))
    wide += static_cast<wchar_t>(read_utf8(text).code_point);
  return wide;
}

// libedit decodes keys by the locale. Containers often have none, though their terminals send UTF-8.
void use_utf8_locale() {
  std::setlocale(LC_CTYPE, "");
  if (std::string_view(nl_langinfo(CODESET)) == "ANSI_X3.4-1968") std::setlocale(LC_CTYPE, "C.UTF-8");
}

// Makes Ctrl-Z a key like any other, until the terminal's modes are next restored.
void read_suspend_key_as_input() {
  termios modes{};
  if (tcgetattr(kStandardInput, &modes) != 0) return;
  modes.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(kStandardInput, TCSADRAIN, &modes);
}

// Stops this process's job as Ctrl-Z would have, and returns when the shell resumes it.
void suspend_job() {
  const auto handler = std::signal(SIGTSTP, SIG_DFL);
  kill(0, SIGTSTP);
  std::signal(SIGTSTP, handler);
}

// What libedit's callbacks need, which they find in the editor's client data.
struct Display {
  Descriptor output;
  std::wstring prompt;

  // A terminal that has gone shows in the next read.
  void show(std::string_view text) const { [[maybe_unused]] const std::error_code ignored = write_all(output, text); }
};

const Display& display_of(EditLine* editor) {
  void* place = nullptr;
  el_wget(editor, EL_CLIENTDATA, &place);
  return *static_cast<const Display*>(place);
}

const wchar_t* current_prompt(EditLine* editor) { return display_of(editor).prompt.c_str(); }

unsigned char insert_line_break(EditLine* editor, wint_t /*key*/) {
  el_winsertstr(editor, L"\n");
  return CC_REFRESH;
}

void announce_pastes(EditLine* editor, bool wanted) {
  const Display& display = display_of(editor);
  if (understands_escapes(display.output)) display.show(wanted ? "\x1b[?2004h" : "\x1b[?2004l");
}

// Runs when the terminal announces a paste, and takes everything up to its end as text and not as keys.
unsigned char insert_paste(EditLine* editor, wint_t /*key*/) {
  constexpr std::wstring_view kEnd = L"\x1b[201~";
  std::wstring pasted;
  wchar_t previous = 0;
  for (wchar_t key = 0; !pasted.ends_with(kEnd); previous = key) {
    if (el_wgetc(editor, &key) != 1) return CC_REFRESH;
    if (key != L'\n' || previous != L'\r') pasted += key == L'\r' ? L'\n' : key;
  }
  pasted.resize(pasted.size() - kEnd.size());
  el_winsertstr(editor, pasted.c_str());
  return CC_REFRESH;
}

void take_terminal(EditLine* editor) {
  el_wset(editor, EL_PREP_TERM, 1);
  // Ctrl-Z is read as a key. As a signal it would stop `make chat` first, and the shell would take the terminal back
  // before libedit had restored it.
  read_suspend_key_as_input();
  announce_pastes(editor, true);
}

void release_terminal(EditLine* editor) {
  announce_pastes(editor, false);
  el_wset(editor, EL_PREP_TERM, 0);
}

unsigned char suspend(EditLine* editor, wint_t /*key*/) {
  release_terminal(editor);
  suspend_job();
  take_terminal(editor);
  return CC_REDISPLAY;
}

class EditLineInput final : public LineInput {
 public:
  EditLineInput(Descriptor output, std::filesystem::path history_file);

  std::optional<std::string> read(std::string_view prompt) override;
  void remember(std::string_view entry) override;

 private:
  Display display_;
  std::filesystem::path history_file_;
  std::unique_ptr<HistoryW, decltype(&history_wend)> history_;
  std::unique_ptr<EditLine, decltype(&el_end)> editor_;
};

EditLineInput::EditLineInput(Descriptor output, std::filesystem::path history_file)
    : display_{output},
      history_file_(std::move(history_file)),
      history_(history_winit(), history_wend),
      editor_(nullptr, el_end) {
  use_utf8_locale();
  editor_.reset(el_init("qwick", stdin, output == kStandardOutput ? stdout : stderr, stderr));
  if (!editor_ || !history_) throw std::bad_alloc();
  HistEventW event;
  history_w(history_.get(), &event, H_SETSIZE, kHistoryLength);
  history_w(history_.get(), &event, H_SETUNIQUE, 1);
  if (!history_file_.empty()) history_w(history_.get(), &event, H_LOAD, history_file_.c_str());

  EditLine* editor = editor_.get();
  el_wset(editor, EL_EDITOR, L"emacs");
  el_wset(editor, EL_SIGNAL, 1);
  el_wset(editor, EL_CLIENTDATA, static_cast<void*>(&display_));
  el_wset(editor, EL_PROMPT, current_prompt);
  el_wset(editor, EL_HIST, history_w, history_.get());
  el_wset(editor, EL_ADDFN, L"insert-paste", L"Insert pasted text", insert_paste);
  el_wset(editor, EL_BIND, L"\\e[200~", L"insert-paste", nullptr);
  el_wset(editor, EL_ADDFN, L"insert-line-break", L"Start another line", insert_line_break);
  el_wset(editor, EL_BIND, L"\\e^M", L"insert-line-break", nullptr);
  el_wset(editor, EL_BIND, L"\\e^J", L"insert-line-break", nullptr);
  el_wset(editor, EL_ADDFN, L"suspend", L"Suspend the chat", suspend);
  el_wset(editor, EL_BIND, L"^Z", L"suspend", nullptr);
  // Keys that people expect from readline, and libedit leaves unbound or binds otherwise.
  el_wset(editor, EL_BIND, L"^W", L"ed-delete-prev-word", nullptr);
  el_wset(editor, EL_BIND, L"^R", L"em-inc-search-prev", nullptr);
  el_wset(editor, EL_BIND, L"\\e[3~", L"ed-delete-next-char", nullptr);
  el_wset(editor, EL_BIND, L"\\e[1~", L"ed-move-to-beg", nullptr);
  el_wset(editor, EL_BIND, L"\\e[4~", L"ed-move-to-end", nullptr);
  el_wset(editor, EL_BIND, L"\\e[1;5D", L"ed-prev-word", nullptr);
  el_wset(editor, EL_BIND, L"\\e[1;5C", L"em-next-word", nullptr);
}

std::optional<std::string> EditLineInput::read(std::string_view prompt) {
  display_.prompt = to_code_points(prompt);
  el_resize(editor_.get());  // the window may have changed during a reply
  take_terminal(editor_.get());
  int count = 0;
  const wchar_t* typed = el_wgets(editor_.get(), &count);
  const bool was_interrupted = count < 0 && errno == EINTR;
  release_terminal(editor_.get());
  if (typed == nullptr) {
    // The cursor may be in the midst of a line that has wrapped, and what comes next must not land on the rest of it.
    display_.show(understands_escapes(display_.output) ? "\x1b[J\n" : "\n");
    return was_interrupted ? std::optional<std::string>("") : std::nullopt;
  }
  std::string line;
  for (const wchar_t character : std::wstring_view(typed, count)) append_utf8(line, character);
  if (line.ends_with('\n')) line.pop_back();
  return line;
}

// A history that cannot be written is no reason to disturb the chat. libedit lets only the user read its file.
void EditLineInput::remember(std::string_view entry) {
  HistEventW event;
  if (entry.empty()) return;
  history_w(history_.get(), &event, H_ENTER, to_code_points(entry).c_str());
  if (history_file_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(history_file_.parent_path(), ignored);
  history_w(history_.get(), &event, H_SAVE, history_file_.c_str());
}

}  // namespace

std::unique_ptr<LineInput> open_line_input(Descriptor output, const std::filesystem::path& history_file) {
  return std::make_unique<EditLineInput>(output, history_file);
}

std::string_view describe_line_break_key() { return "Alt-Enter starts a line."; }

}  // namespace qwick
