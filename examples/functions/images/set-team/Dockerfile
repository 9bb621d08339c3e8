FROM node:22-slim
WORKDIR /function
COPY package.json index.js ./
RUN npm install --ignore-scripts
ENTRYPOINT ["node", "index.js"]
