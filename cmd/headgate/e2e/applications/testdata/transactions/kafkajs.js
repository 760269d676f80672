// Copies a topic in transactions with KafkaJS. The package's doc.go gives the arguments.
'use strict'

const { createInterface } = require('node:readline')
const { Kafka } = require('kafkajs')

// KafkaJS logs through the console, and standard output is for the test.
globalThis.console = new console.Console(process.stderr)

const [address, source, name] = process.argv.slice(2)
const input = createInterface({ input: process.stdin })[Symbol.asyncIterator]()
const kafka = new Kafka({ brokers: [address] })
const producer = kafka.producer({ transactionalId: name, idempotent: true, maxInFlightRequests: 1 })
const consumer = kafka.consumer({ groupId: name })

/** @param {import('kafkajs').Batch} batch */
async function copyBatch({ topic, partition, messages }) {
  const transaction = await producer.transaction()
  await transaction.send({ topic: name, messages: messages.map(({ key, value }) => ({ key, value })) })
  const offset = String(Number(messages.at(-1).offset) + 1)
  await transaction.sendOffsets({ consumerGroupId: name, topics: [{ topic, partitions: [{ partition, offset }] }] })
  if (messages.some(({ value }) => value.toString().startsWith('hold'))) {
    process.stdout.write('holding\n')
    await input.next()
  }
  await transaction.commit()
}

async function copy() {
  await producer.connect()
  const transaction = await producer.transaction()
  await transaction.send({ topic: name, messages: [{ value: 'aborted' }] })
  await transaction.abort()

  await consumer.connect()
  await consumer.subscribe({ topic: source, fromBeginning: true })
  consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || fail(payload.error))
  await consumer.run({ autoCommit: false, eachBatch: ({ batch }) => copyBatch(batch).catch(fail) })
}

// A batch that failed must not be followed by the next, so this does not wait for the consumer to stop.
function fail(error) {
  console.error(error)
  process.exit(1)
}

copy().catch(fail)
