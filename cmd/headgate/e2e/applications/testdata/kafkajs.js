// Drives KafkaJS. The package's doc.go gives the arguments.
'use strict'

const { readFileSync } = require('node:fs')
const { Kafka } = require('kafkajs')

// KafkaJS logs through the console, and standard output is for the records.
globalThis.console = new console.Console(process.stderr)

const [command, address, ...rest] = process.argv.slice(2)
const kafka = new Kafka({ brokers: [address] })

/** @param {string} topic */
async function produce(topic) {
  const lines = readFileSync(0, 'utf8').trim().split('\n')
  const messages = lines.map((line) => line.split('\t')).map(([key, value]) => ({ key, value }))
  const producer = kafka.producer()
  await producer.connect()
  await producer.send({ topic, messages })
  await producer.disconnect()
}

/**
 * @param {string} topic
 * @param {string} groupId
 */
async function consume(topic, groupId) {
  const consumer = kafka.consumer({ groupId })
  process.once('SIGTERM', () => consumer.disconnect().then(() => process.exit()))
  await consumer.connect()
  await consumer.subscribe({ topic, fromBeginning: true })
  await consumer.run({ eachMessage: async ({ message }) => void process.stdout.write(`${message.value}\n`) })
}

const commands = { produce, consume }
commands[command](...rest).catch((error) => {
  console.error(error)
  process.exit(1)
})
