// Conversations in IndexedDB. A message is a record of its own, so that saving a reply does not write the pictures again,
// and two tabs add to one conversation without overwriting each other.

/** @import { Conversation, Message, Summary } from "./conversation.js" */

const VERSION = 1;

/** @type {Promise<IDBDatabase> | undefined} */
let connection;

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

async function connect() {
  const request = indexedDB.open("qwick", VERSION);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("conversations", { keyPath: "id" });
    request.result.createObjectStore("messages"); // by [conversation, message]
  };
  const database = await resultOf(request);
  // A newer page in another tab cannot upgrade the database while this one holds it.
  database.onversionchange = () => database.close();
  return database;
}

/**
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(conversations: IDBObjectStore, messages: IDBObjectStore) => T | Promise<T>} work
 * @returns {Promise<T>}
 */
async function transact(mode, work) {
  try {
    const transaction = (await (connection ??= connect())).transaction(["conversations", "messages"], mode);
    const ended = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    const stores =
      /** @type {const} */ ([transaction.objectStore("conversations"), transaction.objectStore("messages")]);
    return (await Promise.all([work(...stores), ended]))[0];
  } catch (error) {
    connection = undefined; // Safari drops the connections of tabs in the background
    throw error;
  }
}

/** @param {string} id */
function messagesOf(id) {
  return IDBKeyRange.bound([id], [id, []]);
}

/** @returns {Promise<Summary[]>} */
export function readSummaries() {
  return transact("readonly", (conversations) => resultOf(conversations.getAll()));
}

/**
 * @param {string} id
 * @returns {Promise<[Summary | undefined, Message[]]>}
 */
export function readConversation(id) {
  return transact(
    "readonly",
    (conversations, messages) =>
      Promise.all([resultOf(conversations.get(id)), resultOf(messages.getAll(messagesOf(id)))]),
  );
}

/**
 * @param {Conversation} conversation
 * @param {Message[]} changed
 */
export function writeConversation(conversation, changed) {
  return transact("readwrite", async (conversations, messages) => {
    // Another tab may have deleted it.
    const stored = await resultOf(conversations.get(conversation.id));
    if (stored && !conversation.isRenamed) conversation.summary.title = stored.title;
    for (const message of stored ? changed : conversation.messages.values()) {
      messages.put(message, [conversation.id, message.id]);
    }
    conversations.put(conversation.summary);
  });
}

/** @param {string} id */
export function deleteConversation(id) {
  return transact("readwrite", (conversations, messages) => {
    conversations.delete(id);
    messages.delete(messagesOf(id));
  });
}
