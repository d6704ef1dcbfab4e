// What the page uses of the libraries that the build embeds, which define globals.

interface MarkdownToken {
  type: string;
  raw: string;
  text?: string;
  href?: string;
  tokens?: MarkdownToken[];
}

interface MarkdownExtension {
  name: string;
  level: "block" | "inline";
  start(source: string): number | undefined;
  tokenizer(
    this: { lexer: { inlineTokens(source: string): MarkdownToken[] } },
    source: string,
  ): MarkdownToken | undefined;
  renderer?(token: MarkdownToken): string;
}

declare const marked: {
  Tokenizer: { prototype: Record<"fences" | "url", (source: string) => MarkdownToken | undefined> };
  use(options: object): void;
  lexer(source: string): MarkdownToken[] & { links: object };
  walkTokens(tokens: MarkdownToken[], visit: (token: MarkdownToken) => void): void;
  parser(tokens: MarkdownToken[]): string;
};

declare const DOMPurify: {
  sanitize(markup: string, options: object): DocumentFragment;
};

declare const hljs: {
  configure(options: object): void;
  getLanguage(name: string): object | undefined;
  highlight(language: string, code: string, ignoreIllegal: boolean): { value: string };
};

declare const katex: {
  renderToString(source: string, options: object): string;
};
