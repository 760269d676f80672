// Drives KafkaJS. The package's doc.go gives the arguments and the output.
'use strict'

const { once } = require('node:events')
const { readFileSync } = require('node:fs')
const { createInterface } = require('node:readline')
const { setTimeout: sleep } = require('node:timers/promises')
const { Kafka } = require('kafkajs')

// KafkaJS logs through the console, and standard output is for the reports.
globalThis.console = new console.Console(process.stderr)

const [addresses, topic] = process.argv.slice(2)
const { CA_FILE, SASL_USER, SASL_PASSWORD } = process.env
const security = CA_FILE && {
  ssl: { ca: readFileSync(CA_FILE) },
  sasl: { mechanism: 'plain', username: SASL_USER, password: SASL_PASSWORD },
}
const kafka = new Kafka({ brokers: addresses.split(','), ...security })

/** @param {string} line */
function report(line) {
  process.stdout.write(`${line.replaceAll('\n', ' ')}\n`)
}

/** @param {() => Promise<void>} call */
async function insist(call) {
  for (;;) {
    try {
      return await call()
    } catch (error) {
      report(`error ${error}`)
      await sleep(1000)
    }
  }
}

async function consume() {
  const consumer = kafka.consumer({ groupId: topic })
  consumer.on(consumer.events.CRASH, ({ payload }) => {
    report(`error ${payload.error}`)
    if (!payload.restart) {
      insist(consume)
    }
  })
  await consumer.connect()
  await consumer.subscribe({ topic, fromBeginning: true })
  await consumer.run({ eachMessage: async ({ message }) => report(`received ${message.value}`) })
}

// One send at a time, of all that waits. KafkaJS does no batching of its own, and hundreds of sends that retry side by
// side never recover, directly either.
async function produce() {
  const waiting = []
  const input = createInterface({ input: process.stdin })
  input.on('line', (number) => waiting.push(number)).on('close', () => process.exit())
  const producer = kafka.producer()
  await insist(() => producer.connect())
  for (;;) {
    if (waiting.length === 0) {
      await once(input, 'line')
    }
    const numbers = waiting.splice(0)
    try {
      await producer.send({ topic, messages: numbers.map((number) => ({ key: number, value: number })) })
      numbers.forEach((number) => report(`acknowledged ${number}`))
    } catch (error) {
      numbers.forEach((number) => report(`failed ${number} ${error}`))
    }
  }
}

report('started')
insist(consume)
produce()
